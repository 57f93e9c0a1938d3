"""python -m perf.speed.traffic: what the `paper` profile asks of its servers for one video.

The scripted server writes the replies, so the counts follow its twelve sentences a description.
Text is counted with SmolVLM2's tokenizer, and a video by the rule of its model's family.
"""

import base64
import io
import json
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from PIL import Image
from transformers import AutoTokenizer

import tiny
from perf.speed.serving import copies, describe, on_server
from scripted_server import Server, frames_of, prompt_of

_BLOCK = 16  # vLLM's prefix cache holds whole blocks of this many tokens.


def main() -> None:
    server, tokenizer = Server(), AutoTokenizer.from_pretrained(tiny.SOURCE)
    server.fault = describe
    with tempfile.TemporaryDirectory() as folder, on_server(Path(folder), server.url) as pipeline:
        pipeline.run(copies(Path(folder, "videos"), 1), "preference_pairs")
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    cached: set[int] = set()
    for request, usage in server.served:
        frames, text = frames_of(request), tokenizer.encode(prompt_of(request))
        tokens = [hash(tuple(frames))] * _video_tokens(request["model"], frames) + text
        past, missed = hash(request["model"]), len(tokens) % _BLOCK
        for end in range(_BLOCK, len(tokens) + 1, _BLOCK):
            past = hash((past, *tokens[end - _BLOCK : end]))
            missed += 0 if past in cached else _BLOCK
            cached.add(past)
        for name in (request["model"], "all"):
            counts[name].update(requests=1, prompt_tokens=len(tokens), missing_the_cache=missed)
            counts[name].update(tokens_written=usage["completion_tokens"])
    attached = sum(len(json.dumps(request)) for request, _ in server.served)
    counts["all"].update(bytes=server.bytes_received, bytes_if_frames_went_each_time=attached)
    for name, own in sorted(counts.items()):
        print(f"{name}: {', '.join(f'{n:,} {what}' for what, n in own.items())}".replace("_", " "))


def _video_tokens(model: str, frames: list[Any]) -> int:
    if not frames or "Qwen" not in model:
        return 260 * len(frames)
    width, height = Image.open(io.BytesIO(base64.b64decode(frames[0]))).size
    return len(frames) // 2 * round(width / 28) * round(height / 28)


if __name__ == "__main__":
    main()
