"""A language model with a prefix in its key-value cache, and text that comes and goes behind it."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import Cache

from autocaption_dagster.models.local.prefix import Prefix, Splitter

_SPARE = 2048  # Tokens of room beyond what is needed, so that the keys seldom move.


class _Memory(Cache):
    """Keys and values written in place, where transformers' own are copied at each token."""

    def __init__(self, config: Any, dtype: torch.dtype, device: torch.device) -> None:
        super().__init__(layers=[])
        width = (
            getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
        )
        shape = config.num_hidden_layers, 2, 1, config.num_key_value_heads, 0, width
        self.room = torch.zeros(shape, dtype=dtype, device=device)
        self.slots, self.span = torch.empty(0), 0  # Where a pass writes, and how far it reads.

    def grow(self, length: int) -> None:
        lack = length - self.room.shape[-2]
        if lack > 0:
            self.room = torch.nn.functional.pad(self.room, (0, 0, 0, lack + _SPARE))

    def update(
        self, key_states: Tensor, value_states: Tensor, layer_idx: int, *_: Any, **__: Any
    ) -> tuple[Tensor, Tensor]:
        keys, values = self.room[layer_idx, ..., : self.span, :]
        keys.index_copy_(2, self.slots, key_states)
        values.index_copy_(2, self.slots, value_states)
        return keys, values


class Decoder:
    def __init__(self, splitter: Splitter) -> None:
        network = splitter.network
        self._splitter, self._model, self._device = splitter, network.model, network.device
        config = network.model.config.get_text_config()
        self._memory = _Memory(config, network.dtype, network.device)

    def prefill(self, prefix: Prefix) -> None:
        self.prefix, self._length = prefix, 0
        self._memory.room.zero_()  # A mask would not hide what overflowed for another video.
        self._forward(**self._inputs(prefix.tokens, prefix.positions, None, [0], prefix.features))

    def read(self, tokens: Tensor, depths: Tensor, sees: Tensor, wanted: Sequence[int]) -> Tensor:
        """Puts a pack in place of all that followed the prefix, and gives the `wanted` logits."""
        self._length = len(self.prefix)
        return self._forward(**self._inputs(tokens, *self._behind_prefix(depths, sees), wanted))

    def step(self, tokens: Tensor, depths: Tensor, sees: Tensor) -> Tensor:
        """Adds a token to each of some replies. `sees` covers all that follows the prefix."""
        positions, sees = self._behind_prefix(depths, sees)
        return self._forward(**self._inputs(tokens, positions, sees, range(len(tokens))))

    def _behind_prefix(self, depths: Tensor, sees: Tensor) -> tuple[Tensor, Tensor]:
        widened = torch.nn.functional.pad(sees, (len(self.prefix), 0), value=True)
        return self.prefix.following(depths), widened

    def _inputs(
        self, tokens: Tensor, positions: Tensor, sees: Tensor | None, *rest: Any
    ) -> dict[str, Any]:
        """Makes room for the tokens, which take the next slots."""
        start, self._length = self._length, self._length + len(tokens)
        self._memory.span = self._length if sees is None else sees.shape[1]
        self._memory.grow(self._memory.span)
        slots = torch.arange(start, self._length, device=self._device)
        return self._splitter.inputs(tokens, positions, sees, *rest) | {"slots": slots}

    def _forward(self, slots: Tensor, **inputs: Any) -> Tensor:
        self._memory.slots = slots
        logits: Tensor = self._model(**inputs, cache=self._memory, use_cache=True).logits
        return logits[0].float()
