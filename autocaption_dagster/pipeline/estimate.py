"""What a stage spends on one video: as this home has measured it, or else from the settings."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil

from autocaption_dagster.models.asking import ITEMS_A_REQUEST
from autocaption_dagster.prompts import Prompts
from autocaption_dagster.settings import Settings
from autocaption_dagster.settings.models import ModelSettings
from autocaption_dagster.store.tables import Row

# Typical lengths in tokens, and how a text breaks down.
_QUESTION, _SENTENCE, _DESCRIPTION, _CAPTION, _POINT = 30, 14, 150, 200, 11
_TEXT_A_POINT = 14
_CHARACTERS_A_TOKEN = 3.8
_NEW_POINTS = 0.75  # The share of a video's points that it has not met before.
_DECOYS = 14
_ROUNDS_USED = 0.9


@dataclass(frozen=True)
class Use:
    role: str
    model: ModelSettings
    calls: float
    input_tokens: float
    output_tokens: float

    def times(self, count: float) -> Use:
        scaled = (count * n for n in (self.calls, self.input_tokens, self.output_tokens))
        return Use(self.role, self.model, *scaled)


def measured(ledger: list[Row], models: dict[str, ModelSettings]) -> list[Use]:
    """The mean over the videos that these rows of `model_calls` cover."""
    uses = []
    for role, model in dict.fromkeys((row["role"], row["model"]) for row in ledger):
        calls = [row for row in ledger if (row["role"], row["model"]) == (role, model)]
        sums = (
            sum(row[key] for row in calls) for key in ("calls", "input_tokens", "output_tokens")
        )
        if videos := sum(row["videos"] for row in calls):
            uses.append(Use(role, models[model], *sums).times(1 / videos))
    return uses


@dataclass(frozen=True)
class Guess:
    settings: Settings
    prompts: Prompts

    def uses(self, table: str) -> Iterator[Use]:
        search = self.settings.search
        if table == "mcts_trees" and search.iterations:
            yield from self._search()
        elif table == "verified_key_points":
            points = 2 * search.iterations * self._node_tokens / _TEXT_A_POINT * _NEW_POINTS
            yield from self._by_id("categoriser", "label", 1, points, 7)
        elif table == "reflection_trajectories":
            yield from self._reflection()
        elif table == "sft_captions":
            yield from self._calls("refiner", 1, 200 + self._kept * _POINT, _CAPTION)
        elif table == "captions":
            yield from self._captions()
        elif table == "judgements":
            yield from (use.times(self._entrants) for use in self._judging())
        elif table == "benchmark_audit":
            yield from self._audit()
        elif table == "dataset_captions":
            asked = len(self.settings.dataset.dimensions)
            yield from self._calls("captioner", asked, _QUESTION, self._caption, watching=True)

    @property
    def _caption(self) -> float:
        reflection = self.settings.reflection
        return min(2 * _SENTENCE if reflection.brief else _CAPTION, reflection.sampling.max_tokens)

    @property
    def _kept(self) -> float:
        return self.settings.search.iterations * self._node_tokens / _TEXT_A_POINT / 2

    @property
    def _entrants(self) -> int:
        settings = self.settings
        adapters = settings.build.dpo + settings.build.sft
        return 1 + adapters + len(settings.roles.ranked) + len(settings.evaluation.imported)

    @property
    def _node_tokens(self) -> float:
        search = self.settings.search
        return search.short_questions * _SENTENCE or min(_DESCRIPTION, search.sampling.max_tokens)

    def _search(self) -> Iterator[Use]:
        search, text = self.settings.search, self._node_tokens
        nodes, replies = 2 * search.iterations, search.short_questions or 1
        details = 0.3 * nodes
        yield from self._calls("overall_describers", 1, _QUESTION, text, watching=True)
        yield from self._calls(
            "describer", nodes * replies, _QUESTION, text / replies, watching=True
        )
        namings = details * (1 + search.verify_details)
        yield from self._calls("describer", namings, _QUESTION, _SENTENCE, watching=True)
        yield from self._calls("planner", details, self._length("planner", "attributes"), 25)
        yield from self._verifying(nodes + 1, text, search.iterations + 1 + details, _NEW_POINTS)
        if own := len(self.settings.categories):  # Each has a node.
            asked = len(self.prompts["categories"]["short" if search.short_questions else "full"])
            each = _SENTENCE if search.short_questions else text
            yield from self._calls("describer", own * asked, _QUESTION, each, watching=True)
            yield from self._verifying(own, asked * each, own, _NEW_POINTS)
        if self.settings.measure and search.tracks:  # About one thing a video travels.
            asked = len(self.prompts["tracks"]["close_up"])
            yield from self._calls("describer", asked, _QUESTION, _SENTENCE, watching=True)
            yield from self._verifying(1, asked * _SENTENCE, 2, _NEW_POINTS)

    def _reflection(self) -> Iterator[Use]:
        reflection = self.settings.reflection
        steps = 1 + reflection.revisions * _ROUNDS_USED
        rounds, edits = (len(reflection.dimensions) * n for n in (steps, steps - 1))
        caption = self._caption
        yield from self._calls("captioner", rounds, 2 * _QUESTION, caption, watching=True)
        shown = caption + 4 * _QUESTION
        yield from self._calls(
            "refiner", 0.7 * edits, self._length("refiner", "refine") + shown, 80
        )
        yield from self._calls(
            "reflector", 0.3 * edits, self._length("refiner", "reflect") + 2 * shown, 80
        )
        if self.settings.roles.scorer == "self":
            asked = self._length("scorer", "self") + 2 * _QUESTION + caption
            yield from self._calls("captioner", rounds, asked, 50, watching=True, name="scorer")
            return
        yield from self._verifying(rounds, caption, steps, _NEW_POINTS / 2)
        kept, statements = self._kept, len(reflection.dimensions) * caption / _TEXT_A_POINT
        yield from self._by_id("judge", "entails", steps, statements, _POINT + 14, kept * _POINT)
        yield from self._by_id("judge", "entails", rounds, kept / 2, _POINT + 14, 2 * caption)

    def _captions(self) -> Iterator[Use]:
        settings = self.settings
        length = min(_CAPTION, settings.ranked_sampling.max_tokens)
        versions = 1 + settings.build.dpo + settings.build.sft
        yield from self._calls("captioner", versions, _QUESTION, length, watching=True)
        yield from self._calls("ranked", 1, _QUESTION, length, watching=True)

    def _judging(self, *, extracting: bool = True) -> Iterator[Use]:
        """Of one caption. Each list is judged twice, the second time against the control."""
        statements, role = _CAPTION / _TEXT_A_POINT, "leaderboard_judge"
        if extracting:
            asked = self._length("extractor", "extract") + _CAPTION
            yield from self._calls("extractor", 1, asked, statements * _POINT)
            yield from self._by_id("categoriser", "label", 1, statements, 7)
        if extracting and self.settings.evaluation.metric == "grounded":
            yield from self._by_id("questioner", "ask", 1, statements / 2, _POINT + 6)
            yield from self._asking("verifiers", 1, statements / 2, 1)
        for items, text in ((self._kept, _CAPTION), (statements, self._kept * _POINT)):
            yield from self._by_id(role, "entails", 2, items, _POINT + 14, text / 2)
            yield from self._by_id(role, "entails", 1, 1, _POINT + 14, text)

    def _audit(self) -> Iterator[Use]:
        """Of a `test` video in its sample."""
        settings = self.settings
        yield from self._asking("verifiers", 1, _DECOYS, 1)
        yield from self._by_id("questioner", "ask", 1, _DECOYS, _POINT + 6)
        if self._entrants > 1:
            yield from self._asking("audit_verifiers", 1, self._kept, 1)
            variants = len(settings.roles.verifiers) + bool(settings.roles.audit_verifiers)
            yield from (u.times(variants * self._entrants) for u in self._judging(extracting=False))

    def _verifying(self, texts: float, tokens: float, batches: float, new: float) -> Iterator[Use]:
        points = texts * tokens / _TEXT_A_POINT
        asked = self._length("extractor", "extract") + tokens
        yield from self._calls("extractor", texts, asked, points / texts * _POINT)
        yield from self._by_id("questioner", "ask", batches, points / batches, _POINT + 6)
        yield from self._asking("verifiers", batches, points, new)

    def _asking(self, role: str, batches: float, points: float, new: float) -> Iterator[Use]:
        for model in self.settings.cast(role):
            calls = (
                batches * ceil(points / batches / ITEMS_A_REQUEST) if model.paid else points * new
            )
            read, written = (
                (points * _QUESTION, points * 7) if model.paid else (calls * _QUESTION, 2 * calls)
            )
            yield Use(role[:-1], model, calls, calls * video_tokens(model) + read, written)

    def _by_id(
        self, role: str, key: str, lists: float, items: float, reply: float, more: float = 0
    ) -> Iterator[Use]:
        requests = ceil(items / ITEMS_A_REQUEST)
        each = items / max(requests, 1)
        asked = self._length(role.removeprefix("leaderboard_"), key) + more + each * (_POINT + 4)
        yield from self._calls(role, lists * requests, asked, each * reply)

    def _calls(
        self,
        role: str,
        calls: float,
        read: float,
        written: float,
        *,
        watching: bool = False,
        name: str = "",
    ) -> Iterator[Use]:
        for model in self.settings.cast(role):
            if model.backend != "cross-encoder":
                frames = video_tokens(model) if watching else 0
                yield Use(name or role.removesuffix("s"), model, 1, frames + read, written).times(
                    calls
                )

    def _length(self, name: str, key: str) -> float:
        return _QUESTION + len(self.prompts[name][key]) / _CHARACTERS_A_TOKEN


def video_tokens(model: ModelSettings) -> float:
    """Most models spend a token on a 28-pixel square, and on two frames at once of a video."""
    each = model.frame_tokens or model.pixels / 28**2 / (2 if model.as_video else 1)
    return model.frames * each
