"""What plays each role, as the settings have it. Nothing is fetched or loaded until it is used."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from autocaption_dagster import measurement, rules
from autocaption_dagster.hashing import digest
from autocaption_dagster.home import Home
from autocaption_dagster.language import key_points as language
from autocaption_dagster.language.english import require_readable
from autocaption_dagster.language.guard import GuardedJudge
from autocaption_dagster.language.refiner import ModelRefiner
from autocaption_dagster.measurement.cache import MeasurementCache
from autocaption_dagster.models.attempts import Attempts
from autocaption_dagster.models.cache import ReplyCache
from autocaption_dagster.models.interface import CustomModel, Embedder, Model
from autocaption_dagster.models.judge import NliJudge
from autocaption_dagster.models.ledger import Ledger
from autocaption_dagster.models.loader import Loader
from autocaption_dagster.models.metered import (
    Meter,
    MeteredEmbedder,
    MeteredEntailment,
    MeteredModel,
)
from autocaption_dagster.models.pins import PinnedModel, Pins
from autocaption_dagster.models.remote.answers import Answering
from autocaption_dagster.models.rounds import EarlierRound, last_round
from autocaption_dagster.prompts import Prompts
from autocaption_dagster.prompts.unread import unread_prompts
from autocaption_dagster.protocols import (
    Categoriser,
    Extractor,
    Judge,
    Planner,
    Questioner,
    Refiner,
)
from autocaption_dagster.rules.categoriser import RuleCategoriser
from autocaption_dagster.rules.custom_categories import CustomCategoriser
from autocaption_dagster.rules.extractor import RuleExtractor
from autocaption_dagster.rules.questioner import RuleQuestioner
from autocaption_dagster.rules.refiner import RuleRefiner
from autocaption_dagster.settings import Settings
from autocaption_dagster.settings.models import VERIFYING, VIEW, WATCHING, ModelSettings
from autocaption_dagster.storage import on_s3
from autocaption_dagster.store.store import Store


@dataclass(frozen=True)
class Verifier:
    name: str
    model: Model
    cutoff: float
    chats: bool = True  # If not, it takes a question bare, with no instruction.


class Roles:
    def __init__(
        self,
        home: Home,
        settings: Settings,
        store: Store,
        run_id: str,
        custom_model: CustomModel | None = None,
    ) -> None:
        require_readable(settings)
        self._settings, self.pins = settings, Pins(home)
        if on_s3(settings.store):
            self.pins.keep_in(store.folder)
        self._adapters = store.adapters
        self._cache = ReplyCache(home.path / "cache" / "replies.sqlite")
        self._new_loader = partial(
            Loader, home, settings, self.pins, store.folder, run_id, custom_model
        )
        # A loader's locks belong to one event loop, so the two start and end together.
        self._loop, self.loader = asyncio.Runner(), self._new_loader()
        self.prompts = Prompts(home.path / "prompts", unread_prompts(settings))
        self.ledger = Ledger()
        self.measures = settings.measure
        self.measured = MeasurementCache(self._cache, measurement.VERSION)

    @cached_property
    def overall_describers(self) -> list[Model]:
        return [
            self._model("overall_describer", spec) for spec in self.pinned("overall_describers")
        ]

    @cached_property
    def describer(self) -> Model:
        return self._model("describer", self.pinned("describer")[0])

    @cached_property
    def planner(self) -> Planner | None:
        """Rules have no say here: they ask the same questions of every detail."""
        return self._language("planner", language.ModelPlanner)

    @cached_property
    def extractor(self) -> Extractor:
        return self._language("extractor", language.ModelExtractor) or RuleExtractor()

    @cached_property
    def questioner(self) -> Questioner:
        return self._language("questioner", language.ModelQuestioner) or RuleQuestioner()

    @cached_property
    def verifiers(self) -> list[Verifier]:
        return [self._verifier("verifier", spec) for spec in self.pinned("verifiers")]

    @cached_property
    def audit_verifiers(self) -> list[Verifier]:
        return [self._verifier("audit_verifier", spec) for spec in self.pinned("audit_verifiers")]

    @cached_property
    def categoriser(self) -> Categoriser:
        custom = {name: each.description for name, each in self._settings.categories.items()}
        played = partial(language.ModelCategoriser, custom=custom)
        if model := self._language("categoriser", played):
            return model
        return CustomCategoriser(custom, self.embedder) if custom else RuleCategoriser()

    @cached_property
    def embedder(self) -> Embedder:
        [spec] = self.pinned("embedder")
        account = partial(self.ledger.account, "embedder", spec.label)
        return MeteredEmbedder(lambda: self.loader.embedder(spec), account)

    @cached_property
    def captioner(self) -> Model:
        return self._model("captioner", self.pinned("captioner")[0])

    @cached_property
    def last_round(self) -> EarlierRound | None:
        return last_round(self._adapters, self._settings.training, self.pinned("trainee")[0])

    @cached_property
    def revised_captioner(self) -> Model:
        """The one whose captions reflection revises: the last round's adapter, if there is one."""
        if not self.last_round:
            return self.captioner
        return self.tuned_captioner(self._settings.cast("captioner")[0], self.last_round.folder)

    def tuned_captioner(self, base: ModelSettings, adapter: Path) -> Model:
        return self._model("captioner", self.pins.find(base, pin=True), adapter)

    @cached_property
    def grader(self) -> Model:
        """The captioner, as the `self` scorer."""
        return self._model("scorer", self.pinned("captioner")[0])

    @cached_property
    def judge(self) -> Judge:
        return self._judge("judge")

    @cached_property
    def leaderboard_judge(self) -> Judge:
        """It reads captions from anywhere, so a model that could obey them is guarded."""
        judge = self._judge("leaderboard_judge")
        if isinstance(judge, NliJudge):
            return judge
        return GuardedJudge(judge, self.embedder, self.prompts["judge"]["control"])

    @cached_property
    def examiner(self) -> language.LanguageRole | None:
        """The leaderboard's judge, if it can answer questions."""
        judge = self._judge("leaderboard_judge")
        return judge if isinstance(judge, language.LanguageRole) else None

    @cached_property
    def ranked(self) -> list[Model]:
        return [self._model("ranked", spec) for spec in self.pinned("ranked")]

    @cached_property
    def refiner(self) -> Refiner:
        return self._language("refiner", ModelRefiner) or RuleRefiner(self.prompts)

    @cached_property
    def reflector(self) -> Refiner:
        return self._language("reflector", ModelRefiner) or RuleRefiner(self.prompts)

    def pinned(self, role: str, *, pin: bool = True) -> list[PinnedModel]:
        models = self._settings.cast(role)
        if role == "ranked":  # A ranking is fair only if all see the same frames.
            view = self._settings.cast("captioner")[0].model_dump(include=VIEW)
            models = [model.model_copy(update=view) for model in models]
        return [self.pins.find(model, pin=pin) for model in models]

    def describe(self, roles: Iterable[str], *, pin: bool) -> tuple[dict[str, str], dict[str, Any]]:
        """For a recipe: the model in each role, and those of its settings that shape a result."""
        models: dict[str, str] = {}
        settings: dict[str, Any] = {}
        for role in roles:
            specs = self.pinned(role, pin=pin)
            several = isinstance(getattr(self._settings.roles, role, None), list)
            if not specs and not several:
                models[role] = (
                    self._settings.roles.scorer if role == "scorer" else f"rules@{rules.VERSION}"
                )
            if role == "extractor":  # Whatever plays it, it is rules that find the sentences.
                settings["rules.version"] = rules.VERSION
            if role == "categoriser" and (custom := self._settings.categories):
                settings |= {
                    f"categories.{k}.description": v.description for k, v in custom.items()
                }
                settings["categories.label"] = digest(self.prompts["categories"]["label"])
            if role == "verifiers" and self.measures:
                settings["measurement.version"] = measurement.VERSION
            for number, spec in enumerate(specs, 1):
                player = f"{role.removesuffix('s')}_{number}" if several else role
                shaping = spec.reply_settings | (spec.view if role in WATCHING else {})
                if role in VERIFYING:
                    shaping |= {"cutoff": spec.settings.cutoff, "together": spec.settings.paid}
                models[player] = spec.label
                settings |= {f"{player}.{key}": value for key, value in shaping.items()}
        return models, settings

    def run[Result](self, work: Coroutine[Any, Any, Result]) -> Result:
        """If `work` fails, nothing more is sent, and the replies on their way are still stored."""

        async def to_the_end() -> Result:
            self.loader.halted.clear()
            try:
                return await work
            finally:
                self.loader.halted.set()
                await asyncio.gather(*self._cache.in_flight.values(), return_exceptions=True)
                await self.loader.disconnect()

        return self._loop.run(to_the_end())

    def close(self) -> None:
        self._loop.close()
        self.loader.release()
        self._cache.close()
        self._loop, self.loader = asyncio.Runner(), self._new_loader()

    def _verifier(self, role: str, spec: PinnedModel) -> Verifier:
        name, settings = Path(spec.source).name, spec.settings
        return Verifier(name, self._model(role, spec), settings.cutoff, settings.backend != "vqa")

    def _judge(self, role: str) -> Judge:
        [spec] = self.pinned(role)
        if spec.settings.backend != "cross-encoder":
            return language.ModelJudge(self._model(role, spec), self.prompts, self._settings.seed)
        nli = MeteredEntailment(lambda: self.loader.entailment(spec), self._meter(role, spec))
        return NliJudge(nli, self.embedder)

    def _language[Result](
        self, role: str, kind: Callable[[Model, Prompts, int], Result]
    ) -> Result | None:
        specs = self.pinned(role)
        return (
            kind(self._model(role, specs[0]), self.prompts, self._settings.seed) if specs else None
        )

    def _model(self, role: str, spec: PinnedModel, adapter: Path | None = None) -> Model:
        meter = self._meter(role, spec, adapter)
        metered = MeteredModel(lambda: self.loader.model(spec, adapter), meter)
        model = Attempts(metered, f"{role.replace('_', ' ')} ({Path(spec.source).name})")
        if spec.settings.in_process:
            return model
        return Answering(model, spec.settings.paid, self.prompts, self._settings.seed)

    def _meter(self, role: str, spec: PinnedModel, adapter: Path | None = None) -> Meter:
        label = f"{spec.label}+{adapter.name}" if adapter else spec.label
        account = partial(self.ledger.account, role, label)
        return Meter(digest(spec.identity, label), spec.settings, self._cache, account)
