"""What a reader of the leaderboard would ask about the benchmark, answered from its own tables."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import combinations

from autocaption_dagster.benchmark.review import Review, Reviews
from autocaption_dagster.benchmark.sampling import Drawn, random_sample
from autocaption_dagster.evaluation.decoys import VerifiedDecoy
from autocaption_dagster.evaluation.intervals import wilson
from autocaption_dagster.evaluation.scores import OVERALL
from autocaption_dagster.protocols import CATEGORIES
from autocaption_dagster.rows import MEASUREMENT, Verdict
from autocaption_dagster.store.tables import Row

Answer = bool | None  # None if the verifier gave no verdict.
Answers = tuple[tuple[str, Answer], ...]  # Each verifier's name and answer, on one point.
_TOGETHER = "all verifiers"
_ESTIMATED = " For what the first verifier refused, that is estimated from a sample."
_UNSAMPLED = "There is no figure for {}: no point that the first verifier refused was asked again."
_RUBBER_STAMP = 0.99
_DECOYS = {"altered": "made by changing a word", "borrowed": "taken from other videos"}
_LEAST_ACCEPTED = 0.8
_BY_PEOPLE = {
    "corrected": "People corrected {}.",
    "added": "People added {}.",
    "restored": "People accepted {} that the models had refused, or no longer propose.",
}


def finding(
    topic: str, subject: str | None, text: str, flagged: bool = False, **more: object
) -> Row:
    return {"topic": topic, "subject": subject, "finding": text, "flagged": flagged} | more


def verifiers(points: Counter[Answers], second_opinions: float) -> Iterator[Row]:
    """How much each accepts, and how far they agree."""
    filled = _with_estimates(points) if second_opinions < 1 else points
    unsampled = second_opinions < 1 and any(map(_spared, filled))
    caveat = _ESTIMATED if filled != points else ""
    exact = {answers[0][0] for answers in points if answers}  # The first is asked about them all.
    for row in (*pass_rates(filled), *agreement(filled)):
        if row["subject"] in exact:
            yield row
        elif unsampled:
            yield finding(row["topic"], row["subject"], _UNSAMPLED.format(row["subject"]))
        else:
            yield row | {"finding": row["finding"] + caveat}


def _spared(answers: Answers) -> bool:
    """Whether the first verifier refused, and the others were not asked."""
    said = [answer for _, answer in answers]
    return said[:1] == [False] and set(said[1:]) == {None}


def _with_estimates(points: Counter[Answers]) -> Counter[Answers]:
    """Where only the first verifier was asked, the others answer as on the sample that they saw."""
    filled = Counter(points)
    for answers in filter(_spared, points):
        sample = {a: n for a, n in points.items() if a[:1] == answers[:1] and a != answers}
        for seen, times in sample.items():
            filled[seen] += round(points[answers] * times / sum(sample.values()))
        if sample:
            del filled[answers]
    return filled


def pass_rates(points: Counter[Answers]) -> Iterator[Row]:
    for verifier, answers in _by_verifier(points).items():
        if given := answers[True] + answers[False]:
            rate, unanswered = answers[True] / given, answers[None]
            text = f"{verifier} accepted {rate:.0%} of {given} candidate points"
            text += f", and gave no verdict on {unanswered} more." if unanswered else "."
            idle = rate >= _RUBBER_STAMP and verifier != MEASUREMENT  # It has no cut-off.
            text += " It rejects next to nothing, so check its cut-off." if idle else ""
            yield finding("pass_rate", verifier, text, idle, value=rate, count=given)
        else:
            yield finding("pass_rate", verifier, f"{verifier} gave no verdict.", True, count=0)


def agreement(points: Counter[Answers]) -> Iterator[Row]:
    pairs: dict[tuple[str, str], Counter[tuple[Answer, Answer]]] = defaultdict(Counter)
    for answers, count in points.items():
        of_models = [(name, answer) for name, answer in answers if name != MEASUREMENT]
        for (first, one), (second, other) in combinations(of_models, 2):
            pairs[first, second][one, other] += count
    for (first, second), both in pairs.items():
        if total := sum(count for pair, count in both.items() if None not in pair):
            same = (both[True, True] + both[False, False]) / total
            p = (both[True, True] + both[True, False]) / total
            q = (both[True, True] + both[False, True]) / total
            text = (
                f"{first} and {second} agreed on {same:.0%} of {total} points; "
                f"by chance alone they would on {p * q + (1 - p) * (1 - q):.0%}."
            )
            yield finding("agreement", f"{first} and {second}", text, value=same, count=total)


def false_accepts(decoys: Sequence[VerifiedDecoy], limit: float) -> Iterator[Row]:
    """The benchmark takes what all the verifiers accept, so that is what marks a category."""
    for category in dict.fromkeys([*CATEGORIES, *sorted({decoy.category for decoy in decoys})]):
        in_category = [decoy for decoy in decoys if decoy.category == category]
        rows = [row for kind in _DECOYS for row in _fooled(in_category, category, kind, limit)]
        untested = f"There were no {category} decoys to try, so that category is unchecked."
        yield from rows or [finding("decoys", _TOGETHER, untested, category=category, count=0)]


def _fooled(decoys: list[VerifiedDecoy], category: str, kind: str, limit: float) -> Iterator[Row]:
    of_kind = [decoy for decoy in decoys if decoy.kind == kind]
    points = Counter(((_TOGETHER, decoy.passed), *answers_of(decoy.verdicts)) for decoy in of_kind)
    for subject, answers in _by_verifier(points).items():
        if given := answers[True] + answers[False]:
            rate, figures = _rate(answers[True], given, f"{category} decoys {_DECOYS[kind]}")
            who = "The verifiers together" if subject == _TOGETHER else subject
            text = f"{who} accepted {rate}."
            unreliable = subject == _TOGETHER and figures["value"] > limit
            text += f" So the {category} category is unreliable." if unreliable else ""
            yield finding(
                "decoys", subject, text, unreliable, category=category, kind=kind, **figures
            )


def shared_models(leaderboard: Iterable[Row]) -> Iterator[Row]:
    for row in (row for row in leaderboard if row["category"] == OVERALL):
        model, shared = row["model"], row["shared_models"]
        if shared is None:
            text = f"{model} was imported, so nothing says whether its model helped to build this."
        elif shared:
            roles = ", ".join(role.partition(":")[0] for role in shared)
            text = f"{model} shares models with the benchmark ({roles}), which may favour it."
        else:
            text = f"{model} shares no model with the benchmark."
        count = None if shared is None else len(shared)
        yield finding("shared_models", model, text, bool(shared), count=count)


def models(builders: Mapping[str, str]) -> Iterator[Row]:
    for role, model in builders.items():
        yield finding("models", role, f"The {role.replace('_', ' ')} was {model}.")


def accepted_share(
    threshold: float, kept: int, checked: set[str], reviews: Reviews, draws: Sequence[Drawn]
) -> Row:
    """The models keep `kept` points, of which `checked` have a review. A corrected one is wrong."""
    at_random = random_sample(draws, reviews, threshold) & checked
    doubted = {drawn.key_point_id for drawn in draws if not drawn.at_random}
    if not (sample := at_random or checked - doubted):
        which = "only doubtful ones" if checked else "none"
        text = f"People have checked {which} of the {kept} points at {threshold}."
        return finding("review", None, text, True, count=0)
    what = "points drawn at random" if at_random else "points that they checked"
    rate, figures = _rate(sum(reviews[point].accepted for point in sample), len(sample), what)
    text = f"People accepted {rate}, out of {kept} at {threshold}."
    if not at_random:
        text += " That holds for the rest only if they were drawn at random."
    if others := len(checked - sample):
        text += f" They checked {others} more, which are no random sample."
    if low := figures["value"] < _LEAST_ACCEPTED:
        text += " That is low, so many of the unchecked points may be false."
    return finding("review", None, text, low, **figures)


def people(reviews: Iterable[Review], passed: Container[str]) -> Iterator[Row]:
    """The points that are there on a person's word. `passed` has those that the models pass."""
    counts = Counter[str](
        review.change or "restored"
        for review in reviews
        if review.accepted and (review.change or review.key_point_id not in passed)
    )
    for kind, text in _BY_PEOPLE.items():
        if count := counts[kind]:
            points = f"{count} point{'s' * (count > 1)}"
            yield finding("people", kind, text.format(points), count=count)


def answers_of(verdicts: Sequence[Verdict]) -> Answers:
    accepted = (verdict.accepted for verdict in verdicts)
    return tuple(zip(verifier_names(verdicts), accepted, strict=True))


def verifier_names(verdicts: Sequence[Verdict]) -> list[str]:
    """A name is numbered where one model verifies twice, as with two frame counts."""
    names = [verdict.verifier for verdict in verdicts]
    return [f"{name} ({i})" if names.count(name) > 1 else name for i, name in enumerate(names, 1)]


def _by_verifier(points: Counter[Answers]) -> dict[str, Counter[Answer]]:
    by_verifier: dict[str, Counter[Answer]] = defaultdict(Counter)
    for answers, count in points.items():
        for name, answer in answers:
            by_verifier[name][answer] += count
    return by_verifier


def _rate(hits: int, count: int, what: str) -> tuple[str, Row]:
    low, high = wilson(hits, count)
    text = f"{hits} of {count} {what} ({hits / count:.0%}; 95% interval {low:.0%} to {high:.0%})"
    return text, {"value": hits / count, "low": low, "high": high, "count": count}
