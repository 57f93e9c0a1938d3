"""CUDA graphs. A decoding step is a thousand small kernels, and Python is slow to launch them."""

from collections.abc import Callable
from functools import cached_property

import torch
from torch import Tensor


class Graphs:
    """Records a function once for each shape of its inputs, and replays it from then on."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._recorded: dict[object, tuple[torch.cuda.CUDAGraph, dict[str, Tensor], Tensor]] = {}

    @cached_property
    def _stream(self) -> torch.cuda.Stream:
        return torch.cuda.Stream(self._device)

    def run(self, function: Callable[..., Tensor], inputs: dict[str, Tensor]) -> Tensor:
        """The result lasts until the next call. A function must not mind being run twice."""
        shapes = tuple(tensor.shape for tensor in inputs.values())
        with torch.cuda.device(self._device):
            if shapes not in self._recorded:
                self._recorded[shapes] = self._record(function, inputs)
            graph, places, result = self._recorded[shapes]
            for name, tensor in inputs.items():
                places[name].copy_(tensor)
            graph.replay()
        return result

    def _record(
        self, function: Callable[..., Tensor], inputs: dict[str, Tensor]
    ) -> tuple[torch.cuda.CUDAGraph, dict[str, Tensor], Tensor]:
        graph, places = torch.cuda.CUDAGraph(), {k: v.clone() for k, v in inputs.items()}
        pool = next((earlier.pool() for earlier, _, _ in self._recorded.values()), None)
        function(**places)  # Libraries set themselves up at first use, which cannot be recorded.
        with torch.cuda.graph(graph, pool, self._stream, capture_error_mode="thread_local"):
            result = function(**places)
        return graph, places, result
