"""The GPU memory that vLLM needs for a model, worked out without loading it."""

import json
from pathlib import Path
from typing import Any

from autocaption_dagster.models.pins import PinnedModel

_OWN_GIB = 3  # vLLM's activations, CUDA graphs and context, on each card.


def gib_a_card(spec: PinnedModel) -> float:
    """The weights, the key-value cache of one whole context, and vLLM's own."""
    from huggingface_hub import hf_hub_download

    model = spec.settings
    folder = (
        spec.folder
        or Path(hf_hub_download(spec.source, "config.json", revision=spec.revision)).parent
    )
    config = json.loads((folder / "config.json").read_bytes())
    # Checkpoints are stored in 16 bits, or in fewer.
    widening = 2 if model.dtype == "float32" else 1
    split = _weight_bytes(spec, folder) + model.context_tokens * _cache_bytes_a_token(config)
    return widening * split / model.tensor_parallel / 2**30 + _OWN_GIB


def _cache_bytes_a_token(config: dict[str, Any]) -> int:
    """A key and a value of 16 bits, for each layer and head. 0 if the config does not say."""
    text = config.get("text_config") or config.get("llm_config") or config
    heads = text.get("num_attention_heads", 1)
    width = text.get("head_dim") or text.get("hidden_size", 0) // heads
    shared_heads = text.get("num_key_value_heads") or heads
    return int(2 * 2 * text.get("num_hidden_layers", 0) * shared_heads * width)


def _weight_bytes(spec: PinnedModel, folder: Path) -> int:
    """The hub knows of those that are not downloaded yet. Offline, only the rest can be used."""
    from httpx2 import HTTPError
    from huggingface_hub import model_info

    here = sum(file.stat().st_size for file in folder.glob("*.safetensors"))
    if spec.folder:
        return here
    try:
        found = model_info(spec.source, revision=spec.revision, files_metadata=True, timeout=10)
    except OSError, HTTPError:
        return here
    sizes = [f.size or 0 for f in found.siblings or [] if f.rfilename.endswith(".safetensors")]
    return max(here, sum(sizes))
