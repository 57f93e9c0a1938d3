"""Our requests as chat completions."""

import json
from typing import Any

from autocaption_dagster.models.interface import Request, as_instructions
from autocaption_dagster.models.remote.pictures import Pictures
from autocaption_dagster.settings.models import ModelSettings

_TOP_LOGPROBS = 20  # The most that vLLM and OpenAI give.
_TEMPLATE_TOKENS = 100


def is_vllm(model: ModelSettings) -> bool:
    return model.backend in ("managed", "vllm")


def body(
    request: Request, video: Pictures | None, model: ModelSettings, by_name: bool = False
) -> dict[str, Any]:
    """The video comes first, so that a server's prefix cache holds it.

    A vLLM that has had the frames need only be told which they were, `by_name`.
    """
    text, sampling = as_instructions(request), request.sampling
    content = [*_parts(video, model, by_name), {"type": "text", "text": text}] if video else text
    limit = "max_completion_tokens" if model.backend in ("openai", "azure") else "max_tokens"
    fields = {
        "model": model.name,
        "messages": [{"role": "user", "content": content}],
        limit: sampling.max_tokens,
        "temperature": sampling.temperature,
        "top_p": sampling.top_p,
        "seed": request.seed,
    }
    if model.backend in ("managed", "vllm", "server"):
        fields |= {"top_k": sampling.top_k, "repetition_penalty": sampling.repetition_penalty}
    if video and model.as_video and is_vllm(model):
        # Or vLLM silently keeps the first 32 frames, and takes them to be a second apart.
        fields["media_io_kwargs"] = {"video": {"num_frames": -1, **video.timing}}
    if model.reasoning_effort:
        fields["reasoning_effort"] = model.reasoning_effort
    if request.yes_or_no:
        fields |= {"logprobs": True, "top_logprobs": _TOP_LOGPROBS}
    if request.schema:
        schema = {"name": "reply", "schema": request.schema, "strict": True}
        fields["response_format"] = {"type": "json_schema", "json_schema": schema}
    return fields


def most_input_tokens(request: Request, video: Pictures | None, model: ModelSettings) -> int:
    """A token is at least a byte. Hosts bill a frame by tiles or patches, with a floor."""
    text = as_instructions(request) + json.dumps(request.schema)
    each = model.frame_tokens or 1120 + model.pixels // 750
    return len(text.encode()) + _TEMPLATE_TOKENS + (model.frames * each if video else 0)


def _parts(pictures: Pictures, model: ModelSettings, by_name: bool) -> list[dict[str, Any]]:
    kind = "video" if model.as_video else "image"
    groups = [pictures.jpegs] if model.as_video else [[jpeg] for jpeg in pictures.jpegs]
    parts = []
    for number, group in enumerate(groups):
        data = None if by_name else {"url": f"data:{kind}/jpeg;base64,{','.join(group)}"}
        name = {"uuid": f"{pictures.name}-{kind}-{number}"} if is_vllm(model) else {}
        parts.append({"type": f"{kind}_url", f"{kind}_url": data} | name)
    return parts
