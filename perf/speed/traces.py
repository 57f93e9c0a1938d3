"""Fixed traces: the calls that a search, a verification and a reflection make of their models.

The prompts are the product's. Every reply is held to a set length, so that both sides do the same
work whatever they write. The `cpu` profile's counts and lengths follow the demo's `model_calls`.
"""

from dataclasses import dataclass
from itertools import cycle, islice, product
from pathlib import Path
from random import Random

from autocaption_dagster.prompts import Prompts, fill
from autocaption_dagster.rules.questioner import questions

ITERATIONS = 2  # Of a short search. More would spread our one pass of the vision tower more thinly.
ROUNDS = 5

_THINGS = "man, woman, child, dog, bicycle, bench, tree, fence, lamp post, backpack".split(", ")
_STATES = [
    "is near the path",
    "is in the shade",
    "is dark grey",
    "is on the left of the picture",
    "is moving slowly",
    "is behind a low wall",
    "is wet",
    "is partly hidden by leaves",
    "is far from the camera",
    "is lit by the sun",
]
_SIZES = ["", "tall ", "small ", "large ", "old ", "second "]
FACTS = [f"The {size}{thing} {state}." for size, thing, state in product(_SIZES, _THINGS, _STATES)]


@dataclass(frozen=True)
class Call:
    role: str
    prompts: list[str]
    lengths: list[int] | None = None  # Of the replies, in tokens. Yes/no questions have none.
    watches: bool = True


class Writer:
    def __init__(self, profile: str) -> None:
        self._small, self._random = profile == "cpu", Random(0)
        self.prompts = Prompts(Path(__file__).parent / "no-overrides")
        self._facts = cycle(self._random.sample(FACTS, len(FACTS)))

    def search(self, iterations: int = ITERATIONS) -> list[Call]:
        actions = self.prompts["actions"]["short" if self._small else "full"]
        asks = [q["ask"] for kind, own in actions.items() if kind != "overall" for q in own]
        asks = [fill(ask, thing="man", be="is") for ask in asks]
        calls = [Call("describer", [actions["overall"]], [48 if self._small else 220])]
        calls += self._evaluate(1)
        for _ in range(iterations):
            naming = fill(self.prompts["actions"]["name_detail"]["ask"], covered=_THINGS[:2])
            calls += [self._replies("describer", 2 * [naming], 4, 12), self.verify(2)]
            count, lengths = (8, (4, 20)) if self._small else (2, (100, 220))
            calls += [self._replies("describer", self._random.sample(asks, count), *lengths)]
            calls += self._evaluate(2)
        return calls

    def verify(self, count: int) -> Call:
        asked = [questions(fact)[-1] for fact in islice(self._facts, count)]
        return Call(
            "verifiers", [self.prompts.render("verifier", "question", question=q) for q in asked]
        )

    def reflect(self) -> list[Call]:
        """The `cpu` profile scores with the verifiers, and `paper` with the captioner itself."""
        first, calls = self.dimensions(), []
        for step in range(ROUNDS):
            asked = [f"{prompt} {self.text(2 if step else 0)}".strip() for prompt in first]
            if self._small:
                calls += [self._replies("captioner", asked, 10, 40), self.verify(6)]
                continue
            if step:
                calls += [self._about("refiner", "refine", "last", 5, 50, 90)]
            calls += [self._replies("captioner", asked, 40, 320)]
            principles = self.prompts["scorer"]["principles"].values()
            graded = [
                self.prompts.render("scorer", "self", principles=own, caption=self.text(20))
                for own in principles
            ]
            calls += [self._replies("captioner", graded, 30, 60)]
        return calls

    def captions(self) -> Call:
        """One video's, in all five dimensions."""
        return self._replies(
            "captioner", self.dimensions(), *((20, 60) if self._small else (40, 320))
        )

    def dimensions(self) -> list[str]:
        return list(self.prompts["dimensions"]["brief" if self._small else "full"].values())

    def text(self, sentences: int) -> str:
        return " ".join(islice(self._facts, sentences))

    def _evaluate(self, nodes: int) -> list[Call]:
        """In the `cpu` profile, rules extract the key points and write the questions."""
        if self._small:
            return [self.verify(6 * nodes)]
        return [
            self._about("extractor", "extract", "text", nodes, 100, 200),
            self._about("questioner", "ask", "points", nodes, 100, 160),
            self.verify(12 * nodes),
        ]

    def _about(self, file: str, key: str, slot: str, count: int, *lengths: int) -> Call:
        """A language role's requests, which have no video."""
        asked = [self.prompts.render(file, key, **{slot: self.text(16)}) for _ in range(count)]
        role = "captioner" if file == "refiner" else "describer"
        return Call(role, asked, self._replies(role, asked, *lengths).lengths, watches=False)

    def _replies(self, role: str, prompts: list[str], least: int, most: int) -> Call:
        return Call(role, prompts, [self._random.randint(least, most) for _ in prompts])
