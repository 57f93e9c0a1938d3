"""From every model's captions and judgements to their ranking."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePosixPath
from statistics import fmean

from autocaption_dagster.evaluation.scores import OVERALL, Reference, Tally, slices
from autocaption_dagster.store.tables import Row

BASE = "base"


def rank(
    captions: Sequence[Row],
    judgements: Iterable[Row],
    videos: Sequence[Reference],
    builders: Mapping[str, str],
) -> list[Row]:
    """The best model comes first. `builders` has the model in each role that made the benchmark."""
    written: dict[str, dict[str, Row]] = defaultdict(dict)
    for row in captions:
        written[row["model"]][row["video_id"]] = row
    judged = by_model(judgements)
    rows: list[Row] = []
    for category, genre, in_slice in slices(videos) if videos else ():
        tallies = {model: Tally.of(judged[model], in_slice, category) for model in written}
        scores = {model: tally.scores() for model, tally in tallies.items()}
        for model, tally in tallies.items():
            texts = [written[model][video.id]["caption"] or "" for video in in_slice]
            entrant = next(iter(written[model].values()))
            paired = model != BASE and all(
                scores.get(name, {}).get("f1") is not None for name in (model, BASE)
            )
            rows.append(
                {"model": model, "kind": entrant["kind"], "category": category, "genre": genre}
                | scores[model]
                | (tally.gain_over(tallies[BASE]) if paired else {})
                | {
                    "missing": texts.count(""),
                    "words": fmean([len(text.split()) for text in texts if text] or [0]),
                    "shared_models": shared_models(entrant, builders),
                }
            )
    f1 = {row["model"]: row["f1"] or 0 for row in rows if row["category"] == OVERALL}
    return sorted(rows, key=lambda row: (-f1[row["model"]], row["model"]))


def by_model(judgements: Iterable[Row]) -> dict[str, dict[str, list[Row]]]:
    """Groups judgements by model, and then by video."""
    judged: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in judgements:
        judged[row["model"]][row["video_id"]].append(row)
    return judged


def shared_models(entrant: Row, builders: Mapping[str, str]) -> list[str] | None:
    """The benchmark's roles that were played by this model, or by one that taught its adapter.

    An imported file has only its name to go by, so with no match the answer is unknown.
    """
    shared = roles_played_by(
        [entrant["weights"] or entrant["model"], *entrant["teachers"]], builders
    )
    return shared if shared or entrant["weights"] else None


def roles_played_by(models: Iterable[str], builders: Mapping[str, str]) -> list[str]:
    names = set(map(_name, models))
    return [f"{role}: {label}" for role, label in builders.items() if _name(label) in names]


def _name(label: str) -> str:
    """A name that is the same for any revision, host or adapter of a model."""
    return PurePosixPath(label.partition("@")[0]).name.lower()
