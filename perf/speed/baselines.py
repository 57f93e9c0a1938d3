"""The usual ways to put requests to a transformers model. Each reply has the length it asks for."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers.utils.generic import ModelOutput

from autocaption_dagster.models.interface import Answer, Reply, Request
from autocaption_dagster.models.local.network import Network
from autocaption_dagster.models.local.plain import decoding
from autocaption_dagster.models.local.prefix import Prefix, Splitter
from autocaption_dagster.video.decode import Frames, sample_frames
from autocaption_dagster.video.video import Video

_ROWS_A_BATCH = 8


class NeverKept(Video):
    """AutoCaption's released code decodes the video again for each request."""

    def frames(self, *view: Any) -> Frames:
        return sample_frames(self.path, *view)


class PaddedBatches:
    """A call's requests are one batch, and a video goes through the vision tower once."""

    def __init__(self, network: Network) -> None:
        self.network, self._splitter = network, Splitter(network)
        self._prefixes: dict[Video | None, Prefix] = {}

    async def generate(self, video: Video | None, requests: Sequence[Request]) -> list[Reply]:
        inputs = self._batch(video, [request.prompt for request in requests], "left")
        longest = max(requests, key=lambda request: request.sampling.max_tokens)
        whole = self.network.model.generate(**inputs, **decoding(longest.sampling))
        written = whole[:, inputs["input_ids"].shape[1] :].tolist()
        kept = [row[: r.sampling.max_tokens] for row, r in zip(written, requests, strict=True)]
        texts = self.network.tokenizer.decode(kept, skip_special_tokens=True)
        return [Reply(t.strip(), True, 0, len(row)) for t, row in zip(texts, kept, strict=True)]

    async def answer(self, video: Video, questions: Sequence[str]) -> list[Answer]:
        starts = range(0, len(questions), _ROWS_A_BATCH)
        margins = (self._margins(video, questions[i : i + _ROWS_A_BATCH]) for i in starts)
        return [Answer(margin > 0, margin) for batch in margins for margin in batch]

    @torch.inference_mode()
    def _margins(self, video: Video, questions: Sequence[str]) -> list[float]:
        """Padding on the right needs no mask, which lets attention take its fastest kernel."""
        inputs = self._batch(video, questions, "right")
        ends = inputs["attention_mask"].sum(1, keepdim=True) - 1
        inputs["attention_mask"].fill_(1)
        logits = self.network.model(**inputs, logits_to_keep=ends, use_cache=False).logits
        return self.network.margins(logits[:, 0])

    def _batch(self, video: Video | None, prompts: Sequence[str], side: str) -> dict[str, Any]:
        def padded(rows: list[Tensor]) -> Tensor:
            return pad_sequence(rows, batch_first=True, padding_side=side).to(self.network.device)

        if video not in self._prefixes:
            self._prefixes[video] = self._splitter.prefix(video)
        prefix = self._prefixes[video]
        tails = [torch.tensor(self._splitter.prompt_tokens(prompt, video)) for prompt in prompts]
        rows = [torch.cat([prefix.tokens, tail]) for tail in tails]
        after = [prefix.following(torch.arange(len(tail))) for tail in tails]
        positions = padded([torch.cat([prefix.positions, own], dim=1).T for own in after])
        inputs: dict[str, Any] = {
            "input_ids": padded(rows),
            "attention_mask": padded([torch.ones_like(row) for row in rows]),
            "position_ids": positions.permute(2, 0, 1).squeeze(0),
        }
        if video:
            seen = ModelOutput(pooler_output=len(rows) * [prefix.features[0].to(positions.device)])
            kind = "image" if self.network.family == "smolvlm" else "video"
            inputs["mm_encoder_outputs"] = {kind: seen}
        return inputs
