"""From every model's captions and judgements to their ranking."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from autocaption_dagster.evaluation.comparisons import ranks
from autocaption_dagster.evaluation.scores import Reference, Tally, slices
from autocaption_dagster.evaluation.sharing import shared_models
from autocaption_dagster.store.tables import Row

BASE = "base"


def rank(
    captions: Sequence[Row],
    judgements: Sequence[Row],
    videos: Sequence[Reference],
    builders: Mapping[str, str],
    comparisons: Iterable[Row],
) -> list[Row]:
    """By rank, and then by name. `builders` has the model in each role that made the benchmark."""
    written, judged, beaten = captions_by_model(captions), by_model(judgements), ranks(comparisons)
    rows: list[Row] = []
    for category, genre, in_slice in slices(videos, judgements) if videos else ():
        tallies = {model: Tally.of(judged[model], in_slice, category) for model in written}
        for model, tally in tallies.items():
            texts = [written[model][video.id]["caption"] or "" for video in in_slice]
            entrant = next(iter(written[model].values()))
            paired = model != BASE and BASE in tallies
            rows.append(
                {"model": model, "kind": entrant["kind"], "category": category, "genre": genre}
                | tally.scores()
                | (tally.gain_over(tallies[BASE]) if paired else {})
                | {
                    "rank": 1 + beaten[model],
                    "missing": texts.count(""),
                    "words": fmean([len(text.split()) for text in texts if text] or [0]),
                    "shared_models": shared_models(entrant, builders),
                }
            )
    return sorted(rows, key=lambda row: (row["rank"], row["model"]))


def captions_by_model(captions: Iterable[Row]) -> dict[str, dict[str, Row]]:
    written: dict[str, dict[str, Row]] = defaultdict(dict)
    for row in captions:
        written[row["model"]][row["video_id"]] = row
    return written


def by_model(judgements: Iterable[Row]) -> dict[str, dict[str, list[Row]]]:
    """Groups judgements by model, and then by video."""
    judged: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in judgements:
        judged[row["model"]][row["video_id"]].append(row)
    return judged
