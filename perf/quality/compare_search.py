"""Compares the tree search with its variations, with beam search and with repeated sampling.

Each gets as many generated tokens as the search spent on the clip. CLAIMS has JSON lines of clip,
claim and label, and a method covers a claim if the judge finds that its benchmark entails it.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from autocaption_dagster.benchmark.key_points import collect, keep_below
from autocaption_dagster.cli.options import open_pipeline
from autocaption_dagster.cli.output import print_table
from autocaption_dagster.evaluation.intervals import bootstrap, share
from autocaption_dagster.models.interface import Model, Reply, Request
from autocaption_dagster.roles import Roles
from autocaption_dagster.rules.grammar import sentences
from autocaption_dagster.search.actions import Actions, whole_sentences
from autocaption_dagster.search.claims import Claim, read_claims
from autocaption_dagster.search.mcts import evaluate, search
from autocaption_dagster.search.tree import Node, Tree
from autocaption_dagster.settings import Settings
from autocaption_dagster.settings.sampling import Sampling
from autocaption_dagster.settings.search import SearchSettings
from autocaption_dagster.video.video import Video

PROMPT = "Describe this video in detail."
PLAIN = Sampling(temperature=0.1, max_tokens=128)
REPEATED = Sampling(max_tokens=80)
VARIED = {"alpha": (0.1, 0.9), "beta": (0.1, 0.9), "exploration": (0.0, 1.0)}
BEAM_WIDTH, SAMPLES_A_BATCH = 2, 16
SEARCH, BEAM, SAMPLING, CAPTION = "search", "beam search", "repeated sampling", "one caption"


@dataclass
class Counted:
    """Counts a method's tokens. Methods that ask the same question get the same reply, which takes
    the luck of the draw out of their differences, and most of the cost out of this script."""

    model: Model
    tokens: int = 0
    asked: Counter[Request] = field(default_factory=Counter)
    seeds: dict[tuple[Request, int], int] = field(default_factory=dict)

    async def generate(self, video: Video, requests: Sequence[Request]) -> list[Reply]:
        replies = await self.model.generate(video, list(map(self._reseeded, requests)))
        self.tokens += sum(reply.output_tokens for reply in replies)
        return replies

    def _reseeded(self, request: Request) -> Request:
        question = replace(request, seed=0)
        self.asked[question] += 1
        seed = self.seeds.setdefault((question, self.asked[question]), request.seed)
        return replace(request, seed=seed)

    def restart(self) -> None:
        self.tokens, self.asked = 0, Counter()


@dataclass
class Trial:
    """The methods on one clip."""

    video: Video
    roles: Roles
    settings: Settings
    describer: Counted

    async def run(self, vary: bool) -> dict[str, tuple[list[str], int]]:
        """Each method's points, and the tokens that it generated."""
        own, found = self.settings.search, {}
        for part in (1, 3):
            name = "" if part == 1 else f", 1/{part} as long"
            shorter = own.model_copy(update={"iterations": own.iterations // part})
            self.describer.restart()
            tree = await search(self.video, self.roles, shorter, self.settings.seed)
            found[SEARCH + name] = await self._benchmark(tree, self.describer.tokens)
            if part == 1:  # Where what it knows gets lost.
                said = [sentence for node in tree.nodes for sentence in sentences(node.text)]
                found["search, unverified"] = list(dict.fromkeys(said)), self.describer.tokens
                found["search, near-duplicates kept"] = await self._benchmark(
                    tree, self.describer.tokens, threshold=2
                )
            found[SAMPLING + name] = await self._sample(self.describer.tokens)
        budget = found[SEARCH][1]
        found[BEAM] = await self._grow(own, beam, budget)
        for key, value in ((k, v) for k, values in VARIED.items() for v in values if vary):
            varied = own.model_copy(update={key: value})
            found[f"{key} = {value}"] = await self._grow(varied, partial(puct, varied), budget)
        [reply] = await self.describer.model.generate(self.video, [Request(PROMPT, PLAIN, 0)])
        return found | {CAPTION: (sentences(reply.text), reply.output_tokens)}

    async def _grow(
        self, settings: SearchSettings, choose: Callable[[Tree], list[Node]], budget: int
    ) -> tuple[list[str], int]:
        self.describer.restart()
        tree, leaves = Tree(), list[Node]()
        actions = Actions(tree, self.video, self.roles, settings, self.settings.seed)
        await evaluate(await actions.overall(), self.video, self.roles, settings)
        tree.back_up(tree.root)
        # It stops half a step short, so that it is as often over the budget as under.
        while self.describer.tokens + budget / settings.iterations / 2 < budget:
            leaf, *leaves = leaves or choose(tree)
            await evaluate(await actions.expand(leaf), self.video, self.roles, settings)
            tree.back_up(leaf)
        return await self._benchmark(tree, self.describer.tokens)

    async def _sample(self, budget: int) -> tuple[list[str], int]:
        tree, replies, spent = Tree(), list[Reply](), 0
        while spent + REPEATED.max_tokens / 2 < budget:
            if not replies:
                count = min(SAMPLES_A_BATCH, 1 + (budget - spent) // REPEATED.max_tokens)
                requests = [Request(PROMPT, REPEATED, len(tree.nodes) + i) for i in range(count)]
                replies = await self.describer.model.generate(self.video, requests)
            reply = replies.pop(0)
            tree.add(tree.root, "overall").text = whole_sentences([reply])
            spent += reply.output_tokens
        await evaluate(tree.root.children, self.video, self.roles, self.settings.search)
        return await self._benchmark(tree, spent)

    async def _benchmark(
        self, tree: Tree, tokens: int, threshold: float | None = None
    ) -> tuple[list[str], int]:
        points = await collect(tree.rows(self.video.id), self.roles, self.settings.benchmark)
        kept = keep_below(threshold or self.settings.thresholds[0], points.rows, "test")
        return [point.text for point in kept.rows], tokens


def puct(settings: SearchSettings, tree: Tree) -> list[Node]:
    return [tree.select(settings.exploration)]


def beam(tree: Tree) -> list[Node]:
    """The best of the deepest level. It never goes back."""
    depths = {node: len(list(node.ancestors())) for node in tree.nodes}
    level = [node for node, depth in depths.items() if depth == max(depths.values())]
    return sorted(level, key=lambda node: (-node.q, node.text))[:BEAM_WIDTH]


async def measure(trial: Trial, claims: list[Claim], vary: bool) -> dict[str, dict[str, float]]:
    found, judge = await trial.run(vary), trial.roles.judge
    results = {}
    for method, (points, tokens) in found.items():
        own: dict[str, float] = {"tokens": tokens, "points": len(points)}
        for label, name in ((True, "true"), (False, "false")):
            texts = [claim.text for claim in claims if claim.label is label]
            covered = await judge.entailed(points, texts)
            own |= {name: sum(map(bool, covered)), f"all {name}": len(texts)}
        if method in (BEAM, SAMPLING):
            ours = found[SEARCH][0]
            own["in search"] = fmean(map(bool, await judge.entailed(ours, points) or [True]))
            own["has search"] = fmean(map(bool, await judge.entailed(points, ours) or [True]))
        results[method] = own
    return results


def report(results: dict[str, list[dict[str, float]]]) -> None:
    def row(method: str, clips: list[dict[str, float]]) -> list[Any]:
        def mean(name: str) -> float | None:
            return round(fmean(clip[name] for clip in clips), 2) if name in clips[0] else None

        pairs = zip(results[SEARCH], clips, strict=True)
        counts = np.array([[a["true"] - b["true"], a["all true"]] for a, b in pairs], dtype=float)
        names = [str(number) for number in range(len(clips))]
        low, high = bootstrap(counts, names, lambda t: share(t[:, 0], t[:, 1]), (-1, 1))
        covered = [
            f"{sum(c[name] for c in clips)} of {sum(c[f'all {name}'] for c in clips)}"
            for name in ("true", "false")
        ]
        lead, inclusion = f"{low:+.2f} to {high:+.2f}", map(mean, ("in search", "has search"))
        return [method, mean("tokens"), mean("points"), *covered, lead, *inclusion]

    names = ["method", "tokens", "points", "true claims", "false claims", "search's lead (95%)"]
    names += ["its points in search's", "search's in its"]
    print_table(names, [row(method, clips) for method, clips in results.items()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("claims", type=Path)
    parser.add_argument("videos", type=Path)
    parser.add_argument("--clip", action="append", help="Default: the first ten.")
    parser.add_argument("--no-vary", action="store_true", help="Leave out alpha, beta and c.")
    parser.add_argument("--home", type=Path)
    parser.add_argument("--set", action="append")
    options = parser.parse_args()

    claims, results = read_claims(options.claims, options.videos), defaultdict(list)
    clips = [options.videos / name for name in options.clip or ()]
    with open_pipeline(options.home, options.set) as pipeline:
        roles, model = pipeline.roles, pipeline.roles.describer
        for clip in clips or sorted({claim.video for claim in claims})[:10]:
            describer: Any = Counted(model)
            roles.describer, roles.overall_describers = describer, [describer]
            trial = Trial(Video.from_file(clip), roles, pipeline.settings, describer)
            own = [claim for claim in claims if claim.video == clip]
            for method, result in roles.run(measure(trial, own, not options.no_vary)).items():
                results[method].append(result)
            print(
                clip.name,
                {method: each[-1]["true"] for method, each in results.items()},
                flush=True,
            )
    report(results)


if __name__ == "__main__":
    main()
