"""The usual ways to put requests to a transformers model. Each reply has the length it asks for."""

from collections.abc import Sequence
from copy import deepcopy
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


class StockBatches:
    """A call's requests are one batch for `generate`, and each row has the video's frames."""

    def __init__(self, network: Network) -> None:
        self.network = network

    async def generate(self, video: Video | None, requests: Sequence[Request]) -> list[Reply]:
        inputs = self._batch(video, [request.prompt for request in requests], "left")
        longest = max(requests, key=lambda request: request.sampling.max_tokens)
        whole = self.network.model.generate(**inputs, **decoding(longest.sampling))
        written = whole[:, inputs["input_ids"].shape[1] :].tolist()
        kept = [row[: r.sampling.max_tokens] for row, r in zip(written, requests, strict=True)]
        texts = self.network.tokenizer.decode(kept, skip_special_tokens=True)
        return [Reply(t.strip(), True, 0, len(row)) for t, row in zip(texts, kept, strict=True)]

    def _batch(self, video: Video | None, prompts: Sequence[str], side: str) -> dict[str, Any]:
        network = self.network
        rows = [network.inputs(network.chat(prompt, video), video) for prompt in prompts]

        def joined(name: str) -> Tensor:
            parts = [row[name] for row in rows]
            if name == "attention_mask" or name.endswith("_ids"):
                return pad_sequence([part[0] for part in parts], True, padding_side=side)
            return torch.cat(parts)

        return {name: joined(name) for name in rows[0]}


class PaddedBatches(StockBatches):
    """A video goes through the vision tower only once."""

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self._splitter = Splitter(network)
        self._prefixes: dict[Video | None, Prefix] = {}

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
        known = inputs["cache"].get_seq_length() if "cache" in inputs else 0
        inputs |= {name: inputs[name][..., known:] for name in ("input_ids", "position_ids")}
        logits = self.network.model(
            **inputs, logits_to_keep=ends - known, use_cache=bool(known)
        ).logits
        return self.network.margins(logits[:, 0])

    def _batch(self, video: Video | None, prompts: Sequence[str], side: str) -> dict[str, Any]:
        def padded(start: Tensor, rows: list[Tensor]) -> Tensor:
            """The padding comes after the prefix, which is then in the same place in each row."""
            rest = pad_sequence(rows, batch_first=True, padding_side=side)
            starts = start.expand(len(rows), *start.shape)
            return torch.cat([starts, rest], dim=1).to(self.network.device)

        if video not in self._prefixes:
            self._prefixes[video] = self._splitter.prefix(video)
        prefix = self._prefixes[video]
        tails = [torch.tensor(self._splitter.prompt_tokens(prompt, video)) for prompt in prompts]
        after = [prefix.following(torch.arange(len(tail))) for tail in tails]
        positions = padded(prefix.positions.T, [own.T for own in after])
        inputs: dict[str, Any] = {
            "input_ids": padded(prefix.tokens, tails),
            "attention_mask": padded(
                torch.ones_like(prefix.tokens), [*map(torch.ones_like, tails)]
            ),
            "position_ids": positions.permute(2, 0, 1).squeeze(0),
        }
        if video:
            seen = ModelOutput(pooler_output=len(tails) * [prefix.features[0].to(positions.device)])
            kind = "image" if self.network.family == "smolvlm" else "video"
            inputs["mm_encoder_outputs"] = {kind: seen}
        return inputs


class CachedPrefix(PaddedBatches):
    """A video is prefilled once too, and each batch starts from a copy of its keys and values."""

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self._caches: dict[Video, Any] = {}

    @torch.inference_mode()
    def _batch(self, video: Video | None, prompts: Sequence[str], side: str) -> dict[str, Any]:
        inputs = super()._batch(video, prompts, side)
        if video is None:
            return inputs
        prefix = self._prefixes[video]
        if video not in self._caches:
            alone = self._splitter.inputs(
                prefix.tokens, prefix.positions, None, [0], prefix.features
            )
            self._caches[video] = self.network.model(**alone, use_cache=True).past_key_values
        cache = deepcopy(self._caches[video])
        cache.batch_repeat_interleave(len(prompts))
        del inputs["mm_encoder_outputs"]
        return inputs | {"cache": cache}
