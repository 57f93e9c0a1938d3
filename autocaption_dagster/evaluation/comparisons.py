"""Any two entrants against each other, and the order that the evidence allows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Literal

from autocaption_dagster.evaluation.scores import OVERALL, Reference, Tally
from autocaption_dagster.evaluation.sharing import shared_models
from autocaption_dagster.store.tables import Row

NOT_IN_THE_FILE = "not in the file"
Outcome = Literal["better", "worse", "too close to tell", "not comparable"]


def compare(
    written: Mapping[str, Mapping[str, Row]],
    judged: Mapping[str, Mapping[str, Sequence[Row]]],
    videos: Sequence[Reference],
    builders: Mapping[str, str],
) -> Iterator[Row]:
    """Each pair of entrants, both ways round. The first two arguments go by model, then video."""
    favoured = {
        model: bool(shared_models(next(iter(captions.values())), builders))
        for model, captions in written.items()
    }
    for pair in combinations(written, 2):
        common = [
            video
            for video in videos
            if all(written[model][video.id]["reason"] != NOT_IN_THE_FILE for model in pair)
        ]
        first, second = (Tally.of(judged[model], common, OVERALL) for model in pair)
        lead = first.gain_over(second)
        for (model, other), gain in ((pair, lead), (pair[::-1], _reversed(lead))):
            row = {"model": model, "other": other, "videos": len(common)} | gain
            yield row | {"outcome": _outcome(gain, favoured[model], favoured[other])}


def _reversed(gain: Row) -> Row:
    if gain["gain"] is None:
        return gain
    mean, low, high = gain["gain"], gain["gain_low"], gain["gain_high"]
    return {"gain": 0 - mean, "gain_low": 0 - high, "gain_high": 0 - low}  # Never -0.0.


def _outcome(gain: Row, favoured: bool, other_favoured: bool) -> Outcome:
    """A win over an outsider, by a model that helped to build the benchmark, may be only that."""
    if gain["gain"] is None:
        return "not comparable"
    if gain["gain_low"] > 0:
        return "not comparable" if favoured and not other_favoured else "better"
    if gain["gain_high"] < 0:
        return "not comparable" if other_favoured and not favoured else "worse"
    return "too close to tell"


def ranks(comparisons: Iterable[Row]) -> Counter[str]:
    """How many entrants are better than each."""
    return Counter(row["model"] for row in comparisons if row["outcome"] == "worse")
