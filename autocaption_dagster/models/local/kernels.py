"""Drop-in parts for a transformers decoder that change its speed, and not its results."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import AttentionInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward

PACKED_ATTENTION = "autocaption_packed"
_MOST_QUERIES = 32
# cuDNN, an H100's default, builds and keeps a plan for each length, and packs seldom repeat one.
_ANY_LENGTH = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def _packed_attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    **options: Any,
) -> tuple[Tensor, None]:
    """Given a mask, transformers copies the keys for each head that shares them, at every token.

    Lining those heads up as extra queries needs no copy.
    """
    batch, heads, length, width = query.shape
    if mask is None or length > _MOST_QUERIES:  # Then it is the mask that is dear to copy.
        with sdpa_kernel(_ANY_LENGTH):
            return sdpa_attention_forward(module, query, key, value, mask, **options)
    attend = _attend_on_cuda if query.is_cuda else nn.functional.scaled_dot_product_attention
    attended = attend(
        query.reshape(batch, key.shape[1], -1, width),
        key,
        value,
        mask.repeat(1, 1, heads // key.shape[1], 1),
        scale=options["scaling"],
    )
    return attended.reshape(batch, heads, length, width).transpose(1, 2).contiguous(), None


def _attend_on_cuda(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor, scale: float
) -> Tensor:
    """The fused kernels share work out by query, so a few queries leave most of a card idle."""
    scores = torch.add(mask, query.float() @ key.float().mT, alpha=scale)
    return scores.softmax(-1).to(value.dtype) @ value


AttentionInterface.register(PACKED_ATTENTION, _packed_attention)


class _HalfWeightLinear(nn.Module):
    """Float32 arithmetic on weights held in float16: decoding on a CPU waits on reading them."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.packed = torch.ops.quantized.linear_prepack_fp16(linear.weight, linear.bias)

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = torch.ops.quantized.linear_dynamic_fp16(inputs, self.packed)
        return outputs


def halve_weights(model: nn.Module) -> None:
    """For inference on x86 CPUs. A layer that float16 would round is left as it is."""
    if "fbgemm" not in torch.backends.quantized.supported_engines:
        return

    def halve(name: str) -> None:
        linear: Any = model.get_submodule(name)
        weight = linear.weight
        on_cpu = weight.is_cpu and weight.dtype == torch.float32
        if on_cpu and weight.half().float().sub_(weight).abs_().max() < 1e-7:
            model.set_submodule(name, _HalfWeightLinear(linear))

    names = [name for name, part in model.named_modules() if type(part) is nn.Linear]
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:  # Packing a layer takes one core.
        list(pool.map(halve, names))
