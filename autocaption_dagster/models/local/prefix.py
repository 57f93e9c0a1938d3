"""A chat taken apart into the prefix that all of a video's requests share, and the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from transformers.utils.generic import ModelOutput

from autocaption_dagster.hashing import digest
from autocaption_dagster.models.local.network import Network
from autocaption_dagster.video.video import Video

_MARK, _REPLY = "\0", "\1"  # Stand where the chat template puts a prompt and a reply.
_CODE_VERSION = 1  # Raise it when a video's prefix comes out differently.


@dataclass(frozen=True)
class Prefix:
    tokens: Tensor
    positions: Tensor  # A row for each axis. Qwen has three: time, height and width.
    features: Tensor  # From the vision tower. Qwen3-VL has more, for its first few layers.

    def __len__(self) -> int:
        return len(self.tokens)

    def following(self, depths: Tensor) -> Tensor:
        """The positions of text that lies this far past the prefix."""
        return (self.positions.max() + 1 + depths).expand(len(self.positions), -1)


class Splitter:
    def __init__(self, network: Network) -> None:
        self.network = network
        asked, answered = network.chat(_MARK, None), network.chat(_MARK, None, _REPLY)
        self._after_prompt = self._control(asked.partition(_MARK)[2])
        before_reply, _, after_reply = answered.partition(_REPLY)
        self._before_reply = " " if before_reply.endswith(" ") else ""
        self.end_of_turn = self._control(after_reply)[0]

    def prefix(self, video: Video | None) -> Prefix:
        if video is None:
            return Prefix(**self._encode(None))
        network = self.network
        key = digest(video.cache_key, network.spec.identity, str(network.dtype), _CODE_VERSION)
        return Prefix(**network.features.get(video.id, key, lambda: self._encode(video)))

    def prompt_tokens(self, prompt: str, video: Video | None) -> list[int]:
        """What follows the prefix, up to the reply's first token."""
        return self.network.tokens(self._gap(video) + prompt) + self._after_prompt

    def reply_tokens(self, reply: str) -> list[int]:
        return self.network.tokens(self._before_reply + reply) if reply else []

    def inputs(
        self,
        tokens: Tensor,
        positions: Tensor,
        sees: Tensor | None,
        wanted: Sequence[int],
        features: Tensor | None = None,
    ) -> dict[str, Any]:
        """The model's arguments for a packed sequence, with logits only at the `wanted` places.

        Without `sees`, each token sees all that came before it.
        """
        device = self.network.device
        inputs: dict[str, Any] = {
            "input_ids": tokens[None].to(device),
            "position_ids": positions[:, None].squeeze(0).to(device),
            "logits_to_keep": torch.tensor(wanted, device=device),
        }
        if sees is not None:
            mask = torch.zeros(sees.shape, dtype=self.network.dtype, device=device)
            inputs["attention_mask"] = mask.masked_fill_(~sees.to(device), -torch.inf)[None, None]
        if features is not None and features.numel():
            first, *deeper = ([layer] for layer in features.to(device))
            seen = ModelOutput(pooler_output=first, deepstack_features=deeper)
            inputs["mm_encoder_outputs"] = {"image" if self._smol else "video": seen}
        return inputs

    @property
    def _smol(self) -> bool:
        return self.network.family == "smolvlm"

    def _gap(self, video: Video | None) -> str:
        """White space before a prompt merges with its first word, so it is not in the prefix."""
        return "" if not self._smol else "\n\n" if video else " "

    def _control(self, text: str) -> list[int]:
        return list(self.network.tokenizer.encode(text, add_special_tokens=False))

    @torch.no_grad()
    def _encode(self, video: Video | None) -> dict[str, Tensor]:
        network, model = self.network, self.network.model
        inputs = network.inputs(network.chat(_MARK, video).partition(_MARK)[0], video)
        length = inputs["input_ids"].shape[1] - len(network.tokens(self._gap(video)))
        positions, features = torch.arange(length)[None], [torch.empty(0)]
        if video and self._smol:
            # On a CPU, one frame at a time stays nearer the processor's caches.
            frames = inputs["pixel_values"].split(1 if network.device.type == "cpu" else 64, dim=1)
            features = [torch.cat([model.get_image_features(f).pooler_output[0] for f in frames])]
        elif video:
            positions = model.model.get_rope_index(**inputs)[0][:, 0]
            seen = model.get_video_features(inputs["pixel_values_videos"], inputs["video_grid_thw"])
            features = [
                layer[0] for layer in (seen.pooler_output, *seen.get("deepstack_features", ()))
            ]
        parts = {"tokens": inputs["input_ids"][0, :length], "positions": positions}
        return {
            k: v.cpu().contiguous()
            for k, v in (parts | {"features": torch.stack(features)}).items()
        }
