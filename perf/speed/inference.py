"""The searches, `verify`, `reflect` and `dataset`: a trace, replayed by both sides in turn."""

import asyncio
import gc
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import torch

from autocaption_dagster.models.interface import Request
from autocaption_dagster.models.local.packed import PackedModel
from autocaption_dagster.models.local.plain import PlainModel
from autocaption_dagster.models.pins import PinnedModel
from autocaption_dagster.settings.sampling import Sampling
from autocaption_dagster.video.video import Video
from perf.speed.baselines import CachedPrefix, NeverKept, PaddedBatches, StockBatches
from perf.speed.bench import Bench, Result
from perf.speed.traces import Call, Writer

_SAMPLES = 2  # Of each kind of request, where the baseline is sampled.


def search(bench: Bench) -> Result:
    return _Replay(bench, Writer(bench.size.profile).search(), PlainModel).one_at_a_time()


def search_strong(bench: Bench) -> Result:
    return _Replay(bench, Writer(bench.size.profile).search(), PaddedBatches).whole()


def search_cached(bench: Bench) -> Result:
    """As many iterations as the profile has."""
    trace = Writer(bench.size.profile).search(bench.settings.search.iterations)
    return _Replay(bench, trace, CachedPrefix).whole()


def search_short(bench: Bench) -> Result:
    return _Replay(bench, Writer(bench.size.profile).search(), CachedPrefix).whole()


def dataset(bench: Bench) -> Result:
    return _Replay(bench, [Writer(bench.size.profile).captions()], StockBatches).whole()


def dataset_strong(bench: Bench) -> Result:
    return _Replay(bench, [Writer(bench.size.profile).captions()], PaddedBatches).whole()


def verify(bench: Bench) -> Result:
    return _Replay(bench, [Writer(bench.size.profile).verify(64)], PlainModel, 1).one_at_a_time()


def reflect(bench: Bench) -> Result:
    return _Replay(bench, Writer(bench.size.profile).reflect(), PlainModel).one_at_a_time()


@dataclass(frozen=True)
class _Step:
    call: Call
    model: str

    @property
    def kind(self) -> tuple[str, bool, bool]:
        return self.model, self.call.watches, self.call.lengths is None

    @property
    def tokens(self) -> int:
        return sum(self.call.lengths or ())

    def singly(self) -> Iterator[_Step]:
        for i, prompt in enumerate(self.call.prompts):
            lengths = self.call.lengths and [self.call.lengths[i]]
            yield replace(self, call=replace(self.call, prompts=[prompt], lengths=lengths))


class _Replay:
    """Ours pays for decoding the video, the vision tower and the prefill. Neither pays to load."""

    def __init__(self, bench: Bench, trace: list[Call], baseline: Any, seats: int = 2) -> None:
        gc.collect()
        cast = {call.role: bench.cast(call.role)[:seats] for call in trace}
        specs = {spec.identity: spec for own in cast.values() for spec in own}
        self._bench, self._video = bench, bench.videos[0]
        self._steps = [_Step(call, spec.identity) for call in trace for spec in cast[call.role]]
        self._ours = {name: self._load(spec, PackedModel) for name, spec in specs.items()}
        self._theirs = {name: self._load(spec, baseline) for name, spec in specs.items()}
        self._warm_up()

    def whole(self) -> Result:
        ours = theirs = 0.0
        for step in self._steps:
            ours += self._time(self._ours, step, self._video)
            theirs += self._time(self._theirs, step, self._video)
        return Result(ours, theirs, self._work)

    def one_at_a_time(self) -> Result:
        """This baseline shares nothing between requests, so typical ones stand for their kind."""
        kinds = defaultdict(list)
        for step in self._steps:
            kinds[step.kind] += step.singly()
        samples = [
            (step, len(alike) / len(chosen))
            for alike in kinds.values()
            for chosen in [alike if self._bench.whole else _typical(alike)]
            for step in chosen
        ]
        ours, theirs, anew = 0.0, 0.0, NeverKept(self._video.id, self._video.path)
        for turn, step in enumerate(self._steps):
            ours += self._time(self._ours, step, self._video)
            for sample, weight in samples[turn :: len(self._steps)]:
                theirs += weight * self._time(self._theirs, sample, anew)
        scaled = "" if self._bench.whole else f"; the baseline is scaled from {len(samples)}"
        return Result(ours, theirs, self._work + scaled)

    @property
    def _work(self) -> str:
        requests = sum(len(step.call.prompts) for step in self._steps)
        return f"{sum(step.tokens for step in self._steps)} tokens written, {requests} requests"

    def _load(self, spec: PinnedModel, kind: Any) -> Any:
        network = self._bench.network(spec, stock=kind is not PackedModel)
        model = kind(network)
        # No reply ends before its length.
        network.model.generation_config.eos_token_id, model.ends = None, set()
        return model

    def _warm_up(self) -> None:
        """On another video where that is cheap, since a GPU loads each kernel at its first use."""
        video = self._bench.videos[1] if self._bench.device.type == "cuda" else None

        def greet(side: dict[str, Any], words: int, tokens: int) -> float:
            call = Call("", [words * "Hello "], [tokens])
            return sum(self._time(side, _Step(call, name), video) for name in side)

        greet(self._ours, 1, 2)
        greet(self._theirs, 1, 2)
        if video:  # cuDNN's attention plans each new length, so the baseline may do better without.
            seconds = {}
            for cudnn in (False, True):
                torch.backends.cuda.enable_cudnn_sdp(cudnn)
                greet(self._theirs, 1, 2)
                seconds[cudnn] = greet(self._theirs, 9, 12)
            torch.backends.cuda.enable_cudnn_sdp(seconds[True] < seconds[False])

    def _time(self, side: dict[str, Any], step: _Step, video: Video | None) -> float:
        model, call = side[step.model], step.call
        if call.lengths is None:
            return self._bench.time(asyncio.run, model.answer(video, call.prompts))
        requests = [
            Request(prompt, Sampling(max_tokens=length), seed)
            for seed, (prompt, length) in enumerate(zip(call.prompts, call.lengths, strict=True))
        ]

        def generate() -> None:
            replies = asyncio.run(model.generate(video if call.watches else None, requests))
            if [reply.output_tokens for reply in replies] != call.lengths:
                raise RuntimeError("a reply did not have its length, so the work is not equal")

        return self._bench.time(generate)


def _typical(steps: list[_Step]) -> list[_Step]:
    """Time grows in step with a reply's length, so these have the mean length, or just under."""
    mean = fmean(step.tokens for step in steps)
    return [
        replace(step, call=replace(step.call, lengths=step.call.lengths and [int(mean)]))
        for step in sorted(steps, key=lambda step: abs(step.tokens - mean))[:_SAMPLES]
    ]
