"""The plain path, for a family that cannot be packed: a whole pass for each caption."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from autocaption_dagster.models.interface import as_text
from autocaption_dagster.models.local.prefix import Splitter
from autocaption_dagster.training.packed import Pair, by_pair, caption_tokens, log_probability


def log_probabilities(model: nn.Module, splitter: Splitter, pairs: Sequence[Pair]) -> Tensor:
    """A row for each pair, with a value for each of its captions."""
    network, sums = splitter.network, []
    for pair in pairs:
        asked = network.inputs(network.chat(as_text(pair.prompt), pair.video), pair.video)
        start = asked["input_ids"].shape[1]
        for caption in pair.captions:
            tokens = caption_tokens(splitter, caption)
            network.check_fits(start + len(tokens))
            # The prompt ends in text, so its last token's mask and type suit the caption too.
            places = torch.arange(start + len(tokens) - 1).clamp(max=start - 1)
            inputs = {
                name: value[:, places] if getattr(value, "shape", ())[:2] == (1, start) else value
                for name, value in asked.items()
            }
            inputs["input_ids"][0, start:] = torch.tensor(tokens[:-1])
            logits = model(**inputs, logits_to_keep=len(tokens), use_cache=False).logits
            sums.append(log_probability(logits[0, -len(tokens) :], tokens))
    return by_pair(sums, pairs)
