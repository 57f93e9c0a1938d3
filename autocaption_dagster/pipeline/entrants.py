"""The leaderboard's entrants: the base captioner, its adapters, other models, imported files."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, product
from pathlib import Path
from typing import NamedTuple

from autocaption_dagster.errors import UserError
from autocaption_dagster.evaluation.comparisons import NOT_IN_THE_FILE
from autocaption_dagster.evaluation.leaderboard import BASE
from autocaption_dagster.evaluation.references import match, read_captions, tidy
from autocaption_dagster.evaluation.scores import Reference
from autocaption_dagster.evaluation.sharing import ancestors_in, teachers_of
from autocaption_dagster.hashing import digest, digest_file, seed_from
from autocaption_dagster.home import Home
from autocaption_dagster.models.asking import ask_text
from autocaption_dagster.models.interface import Model, Request
from autocaption_dagster.models.pins import PinnedModel
from autocaption_dagster.models.remote.managed import share_a_server
from autocaption_dagster.models.rounds import earlier_rounds
from autocaption_dagster.pipeline.build import Build
from autocaption_dagster.pipeline.checkpoint import (
    as_served,
    base_of,
    stored_adapter,
    tuned_captioner,
)
from autocaption_dagster.pipeline.runner import Work
from autocaption_dagster.pipeline.scoring import in_test, references_of
from autocaption_dagster.progress import log
from autocaption_dagster.protocols import failure
from autocaption_dagster.reflection.dimensions import first_prompt
from autocaption_dagster.settings import Settings
from autocaption_dagster.settings.models import VIEW, ModelSettings
from autocaption_dagster.store.store import Store
from autocaption_dagster.store.tables import Output, Row
from autocaption_dagster.store.tables.search import BENCHMARK
from autocaption_dagster.store.tables.training import DPO_CHECKPOINT, SFT_CHECKPOINT
from autocaption_dagster.store.tables.videos import RAW_VIDEOS

CHECKPOINTS = {"dpo": DPO_CHECKPOINT, "sft": SFT_CHECKPOINT}


@dataclass(frozen=True)
class Entrant:
    columns: Row  # Those of `captions` that are the same for every video.
    fingerprint: Callable[[str], str]
    caption: Work
    watchers: Sequence[ModelSettings] = ()
    takes_turns: bool = False  # It needs a device that the pipeline's own models may be holding.


class _Adapter(NamedTuple):
    name: str
    folder: Path
    base: ModelSettings  # What it was trained on, which need not be today's captioner.
    model: Model
    teachers: Sequence[str]


def entrants(build: Build, drops: dict[str, int]) -> list[Entrant]:
    """What it has to leave out goes into `drops`. Files are read before any model is called."""
    roles, settings = build.roles, build.settings
    if settings.cast("captioner")[0].backend == "managed":
        _expect_adapters(build)
    others = zip(settings.roles.ranked, roles.ranked, roles.pinned("ranked"), strict=True)
    return [
        _model(build, BASE, "base", roles.captioner, roles.pinned("captioner")[0]),
        *_adapters(build, drops),
        *(_model(build, name, "model", model, spec) for name, model, spec in others),
        *_all_imported(build, drops),
    ]


def imported_files(home: Home, settings: Settings, store: Store) -> dict[str, str]:
    """The hash of each imported file, so that a recipe has its content and not its place."""
    return {
        f"evaluation.imported.{name}": digest_file(file) if file.is_file() else "no such file"
        for name, file in _files(home, settings)
    }


def _files(home: Home, settings: Settings) -> Iterator[tuple[str, Path]]:
    evaluation = settings.evaluation
    return zip(evaluation.imported_names, map(home.locate, evaluation.imported), strict=True)


def _model(
    build: Build,
    name: str,
    kind: str,
    model: Model,
    spec: PinnedModel,
    adapter: str = "",
    teachers: Sequence[str] = (),
) -> Entrant:
    settings, find = build.settings, build.videos.finder()
    shipped = first_prompt("detailed", build.roles.prompts, settings).text
    prompt, sampling = settings.evaluation.prompt or shipped, settings.ranked_sampling
    # With no sampling of its own, the ranking gets the very reply that `caption` gives.
    purpose = () if settings.evaluation.sampling else ("detailed", 0)

    async def caption(video: str) -> Output:
        request = Request(prompt, sampling, seed_from(settings.seed, video, *purpose))
        row = {"video_id": video}
        [reply] = await ask_text(model, find(video), [request])
        if reply is None:
            return Output([row | {"caption": None, "reason": failure("captioner")}])
        return Output([row | {"caption": tidy(reply.text), "cut": reply.cut}])

    columns = {
        "model": name,
        "kind": kind,
        "weights": "+".join(filter(None, [spec.label, adapter])),
        "teachers": [*teachers, *ancestors_in(spec.folder)],
        "prompt": prompt,
        "frames": spec.settings.frames,
        "max_tokens": sampling.max_tokens,
    }
    work = build.recipe.code_version, columns, spec.identity, sampling.model_dump(), settings.seed
    served = replace(spec, settings=as_served(spec.settings, settings)) if adapter else spec
    at_hand = kind == "base" or share_a_server(served, build.roles.pinned("captioner")[0])
    takes_turns = spec.settings.has_weights and not at_hand
    return Entrant(columns, partial(digest, work), caption, [served.settings], takes_turns)


def _adapters(build: Build, drops: dict[str, int]) -> Iterator[Entrant]:
    view = build.settings.cast("captioner")[0].model_dump(include=VIEW)
    for name, folder, base, model, teachers in chain(_checkpoints(build), _earlier_rounds(build)):
        if base.model_dump(include=VIEW) == view:
            spec = build.roles.pins.find(base, pin=True)
            yield _model(build, name, "adapter", model, spec, folder.name, teachers)
        else:
            drops[f"the {name} adapter was trained on other frames than the captioner's"] = 1


def _expect_adapters(build: Build) -> None:
    """So that one start of the captioner's server does for every round and threshold."""
    roles, settings = build.roles, build.settings
    adapters = [(earlier.folder, earlier.base) for earlier in _earlier_rounds(build)]
    for threshold, table in product(settings.thresholds, CHECKPOINTS.values()):
        with suppress(UserError):  # There is none, or the threshold that ranks it names its damage.
            adapters.append(stored_adapter(threshold, build.store, table))
    for folder, base in adapters:
        roles.loader.servers.expect(roles.pins.find(as_served(base, settings), pin=True), folder)


def _checkpoints(build: Build) -> Iterator[_Adapter]:
    threshold = build.partition.threshold
    assert threshold is not None
    for name, table in CHECKPOINTS.items():
        for head in (head for head in build.heads(table) if head.rows):
            folder, base = stored_adapter(threshold, build.store, table)
            model = tuned_captioner(threshold, build.store, build.roles, build.settings, table)
            yield _Adapter(name, folder, base, model, teachers_of(head.models))


def _earlier_rounds(build: Build) -> Iterator[_Adapter]:
    teachers = teachers_of(build.heads(BENCHMARK)[0].models)
    for earlier in earlier_rounds(build.store.adapters, build.settings.training.start_from):
        base = base_of(earlier.record)
        model = build.roles.tuned_captioner(as_served(base, build.settings), earlier.folder)
        yield _Adapter(f"dpo-round-{earlier.number}", earlier.folder, base, model, teachers)


def _all_imported(build: Build, drops: dict[str, int]) -> Iterator[Entrant]:
    if files := list(_files(build.home, build.settings)):
        videos = references_of(build.rows(RAW_VIDEOS), build.rows(BENCHMARK, in_test()))
        yield from (_imported(build, name, file, videos, drops) for name, file in files)


def _imported(
    build: Build, name: str, file: Path, videos: list[Reference], drops: dict[str, int]
) -> Entrant:
    captions, unknown = match(read_captions(file), videos)
    if not captions:
        raise UserError(f"{file} names none of this home's videos; its first is {unknown[0]}")
    if unknown:
        log.warning("%s names %d unknown videos, such as %s", file, len(unknown), unknown[0])
    drops[f"caption of an unknown video in {name}"] = len(unknown)
    drops[f"caption in {name} of a video that is not scored"] = sum(
        video.id in captions for video in videos if not video.points
    )

    async def caption(video: str) -> Output:
        text = captions.get(video) or None
        reason = None if text else "empty caption" if video in captions else NOT_IN_THE_FILE
        return Output([{"video_id": video, "caption": text, "reason": reason}])

    columns: Row = {"model": name, "kind": "imported", "weights": None, "teachers": []}
    return Entrant(columns, lambda video: digest(columns, video, captions.get(video)), caption)
