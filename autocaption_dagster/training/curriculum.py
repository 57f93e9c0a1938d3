"""The order in which pairs are met, and how a batch is dealt out to processes."""

import math
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from autocaption_dagster.rows import PreferencePair, SftCaption
from autocaption_dagster.settings.training import Order, TrainingSettings


class Example(NamedTuple):
    video_id: str
    prompt: str
    chosen: str
    rejected: str | None = None


def dpo_examples(pairs: Sequence[PreferencePair], order: Order, seed: int) -> list[Example]:
    """Takes the pairs as `preference_pairs` has them, with the widest gap first."""
    examples = [Example(p.video_id, p.prompt, p.chosen, p.rejected) for p in pairs]
    if order == "random":
        return Random(seed).sample(examples, len(examples))
    return examples if order == "descending" else examples[::-1]


def rehearsals(pairs: Sequence[PreferencePair], settings: TrainingSettings) -> list[Example]:
    """Sound captions to keep likely. A few pairs would otherwise reshape every kind of caption."""
    if settings.objective != "dpo" or not settings.likelihood_weight:
        return []
    sound = ((pair.video_id, each) for pair in pairs for each in pair.sound or ())
    return sorted({Example(video, each["prompt"], each["caption"]) for video, each in sound})


def sft_examples(captions: Sequence[SftCaption], seed: int) -> list[Example]:
    examples = sorted(Example(each.video_id, each.prompt, each.response) for each in captions)
    return Random(seed).sample(examples, len(examples))


def turns(pairs: int, batch_size: int, processes: int) -> list[dict[str, float]]:
    """One epoch, as the `position` and `weight` of each pair that a process takes in turn.

    A batch that does not divide among the processes is filled with repeats of no weight. Left to
    itself, accelerate would fill it with pairs from the start of the curriculum.
    """
    dealt = []
    for start in range(0, pairs, batch_size):
        size = min(batch_size, pairs - start)
        filled = processes * math.ceil(size / processes)
        weights = size * [filled / size] + (filled - size) * [0.0]
        dealt += [{"position": start + i % size, "weight": w} for i, w in enumerate(weights)]
    return dealt
