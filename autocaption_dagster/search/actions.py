"""The six actions: each describes the video from one side."""

import asyncio
import re
from collections import Counter
from dataclasses import dataclass
from itertools import cycle, islice
from random import Random
from typing import Any

from autocaption_dagster.hashing import seed_from
from autocaption_dagster.models.asking import ask_text
from autocaption_dagster.models.interface import Model, Reply, Request
from autocaption_dagster.prompts import fill
from autocaption_dagster.protocols import Planner
from autocaption_dagster.roles import Roles
from autocaption_dagster.rows import KeyPoint
from autocaption_dagster.rules.extractor import things_in
from autocaption_dagster.rules.grammar import Phrase, sentences
from autocaption_dagster.rules.words import SCENERY
from autocaption_dagster.search.tree import Node, Tree
from autocaption_dagster.search.verification import verify
from autocaption_dagster.settings.search import SearchSettings
from autocaption_dagster.video.video import Video

WEIGHTS = {"detail": 2, "temporal": 1, "spatial": 1, "background": 1, "camera": 1}
_CHILDREN = 2
_NAMINGS = 2


@dataclass(frozen=True)
class Actions:
    """Grows one video's tree."""

    tree: Tree
    video: Video
    roles: Roles
    settings: SearchSettings
    seed: int

    async def overall(self) -> list[Node]:
        async def describe(node: Node, describer: Model) -> Node:
            request = Request(self._questions["overall"], self.settings.sampling, self._seed(node))
            write(node, await ask_text(describer, self.video, [request]))
            return node

        describers = self.roles.overall_describers
        nodes = [self.tree.add(self.tree.root, "overall") for _ in describers]
        return await asyncio.gather(*map(describe, nodes, describers, strict=True))

    async def expand(self, leaf: Node) -> list[Node]:
        """Gives `leaf` children by two sampled actions. Their replies are sampled together."""
        children = [self.tree.add(leaf, action) for action in self._draw(leaf)]
        requests = [await self._requests(child) for child in children]
        together = [request for asked in requests for request in asked]
        replies = iter(await ask_text(self.roles.describer, self.video, together))
        for child, asked in zip(children, requests, strict=True):
            write(child, list(islice(replies, len(asked))))
        return children

    def _draw(self, leaf: Node) -> list[str]:
        """Samples actions without replacement, unless only `detail` has anything left to ask."""
        random, drawn = Random(self._seed(leaf, "actions")), list[str]()
        for _ in range(_CHILDREN):
            left = [a for a in WEIGHTS if a not in drawn and not self._exhausted(a)] or ["detail"]
            drawn += random.choices(left, [WEIGHTS[action] for action in left])
        return drawn

    def _exhausted(self, action: str) -> bool:
        asked = self.settings.short_questions * sum(n.action == action for n in self.tree.nodes)
        return action != "detail" and asked >= len(self._questions[action])

    async def _requests(self, node: Node) -> list[Request]:
        """Each use of an action goes on through its questions from where the last one stopped."""
        questions, values = self._questions[node.action], {}
        if node.action == "detail" and self.roles.planner:
            return await self._planned(node, self.roles.planner)
        if node.action == "detail":
            thing = await self._name_detail(node)
            if thing is None:
                return []
            node.detail, values = thing.noun, {"thing": thing.noun, "be": thing.be}
        count = min(self.settings.short_questions or 1, len(questions))
        earlier = self.tree.nodes[: node.id]
        start = count * sum((n.action, n.detail) == (node.action, node.detail) for n in earlier)
        chosen = islice(cycle(questions), start, start + count)
        short = self.settings.short_questions > 0
        return [
            request_for(question, self.settings, self._seed(node, i), short, **values)
            for i, question in enumerate(chosen)
        ]

    async def _planned(self, node: Node, planner: Planner) -> list[Request]:
        """The paper's two steps: the describer names a detail, and is asked for its attributes."""
        named = await self._name(node, _NAMINGS if self.settings.verify_details else 1)
        if self.settings.verify_details:
            named = [p.text for p in await verify(named, self.video, self.roles) if p.passed]
        if not named:
            return []
        opening = self.roles.prompts["actions"]["name_detail"]["opening"]
        start = rf"^({re.escape(opening)} )?((an?|the) )?"
        node.detail = thing = re.sub(start, "", named[0], flags=re.I).rstrip(".!")
        attributes = await planner.attributes(thing)
        if attributes is None:
            node.failed = "planner"
            return []
        prompt = self.roles.prompts.render(
            "actions", "attributes", thing=thing, attributes=attributes
        )
        return [Request(prompt, self.settings.sampling, self._seed(node))]

    async def _name_detail(self, node: Node) -> Phrase | None:
        """Picks a thing that is not yet covered and is really there, when rules are the planner.

        A model describes a thing that it invented as readily as any other, so only those that
        pass verification count, whether named just now or in an earlier node. Scenery is the
        background action's.
        """
        covered = [other.detail for other in self.tree.nodes if other.detail]
        known = [point for other in self.tree.nodes for point in other.key_points]
        # What a detail node says of its own thing is no evidence for it.
        others = [other.text for other in self.tree.nodes if not other.detail]
        mentions = Counter(k for text in others for k in {t.kind_of_thing for t in things_in(text)})
        visits = Counter(t.kind_of_thing for name in covered for t in things_in(name)[:1])

        def turn(thing: Phrase) -> tuple[int, int, int, str]:
            """A thing that only one node named is often invented, so it waits for the others."""
            kind = thing.kind_of_thing
            return visits[kind] + (mentions[kind] < 2), -mentions[kind], len(thing.noun), thing.noun

        def next_of(points: list[KeyPoint]) -> Phrase | None:
            things = (t for point in points if point.passed for t in things_in(point.text))
            return min((t for t in things if not t.among(SCENERY)), key=turn, default=None)

        waiting = next_of(known)
        if waiting and not turn(waiting)[0]:  # Naming more would spend tokens to no effect.
            return waiting
        named = things_in(" ".join(await self._name(node, _NAMINGS)))
        return next_of(known + await verify([t.is_there for t in named], self.video, self.roles))

    async def _name(self, node: Node, count: int) -> list[str]:
        """The describer's sentences, each naming a thing. It is told what is covered already."""
        question = self.roles.prompts["actions"]["name_detail"]
        covered = list(dict.fromkeys(other.detail for other in self.tree.nodes if other.detail))
        seeds = [self._seed(node, "name", number) for number in range(count)]
        requests = [request_for(question, self.settings, s, True, covered=covered) for s in seeds]
        replies = await ask_text(self.roles.describer, self.video, requests)
        if not any(replies):
            node.failed = "describer"
        return sentences(whole_sentences(replies))

    @property
    def _questions(self) -> Any:
        return self.roles.prompts["actions"]["short" if self.settings.short_questions else "full"]

    def _seed(self, node: Node, *purpose: object) -> int:
        return seed_from(self.seed, self.video.id, node.id, *purpose)


def request_for(
    question: dict[str, str], settings: SearchSettings, seed: int, short: bool, **values: object
) -> Request:
    prompt, opening = (fill(question.get(part, ""), **values) for part in ("ask", "opening"))
    return Request(prompt, settings.sampling, seed, opening, one_sentence=short)


def write(node: Node, replies: list[Reply | None]) -> None:
    node.text = whole_sentences(replies)
    if None in replies:
        node.failed = "describer"


def whole_sentences(replies: list[Reply | None]) -> str:
    """The last sentence of a cut reply is unfinished, and is left out."""
    kept = [s for r in replies if r for s in sentences(r.text)[: -1 if r.cut else None]]
    return " ".join(s if s[-1] in '.!?"”' else f"{s}." for s in dict.fromkeys(kept))
