"""The refiner and the reflector."""

from collections.abc import Sequence
from dataclasses import dataclass

from autocaption_dagster.prompts import Prompts
from autocaption_dagster.protocols import Edit, Prompt, Round
from autocaption_dagster.rules.writer import continuation, write_up

_FACTS_AN_EDIT = 4


@dataclass(frozen=True)
class RuleRefiner:
    """Edits a prompt by spelling out key points that the caption missed.

    It never quotes a false statement: told not to say a thing, a small model says it.
    """

    prompts: Prompts

    async def refine(self, rounds: Sequence[Round]) -> Prompt:
        last = rounds[-1]
        added = [p for p in last.assessment.missing if p not in last.prompt.facts][:_FACTS_AN_EDIT]
        reasoning = f"Keep the last prompt, and add {len(added)} points that its caption missed."
        return self._write("refine", reasoning, last, added, rounds)

    async def reflect(self, rounds: Sequence[Round]) -> Prompt:
        before, last = rounds[-2:]
        tried = {fact for round_ in rounds for fact in round_.prompt.facts}
        added = [p for p in before.assessment.missing if p not in tried][: _FACTS_AN_EDIT // 2]
        reasoning = f"{_harm(before, last)} Undo that edit, and add {len(added)} untried points."
        return self._write("reflect", reasoning, before, added, rounds)

    async def write_up(
        self,
        facts: Sequence[str],
        words: int,
        sentences: int | None = None,
        opening: Sequence[str] = (),
    ) -> str | None:
        most = sentences or len(opening) + len(facts)
        if opening:
            written = [*opening, *continuation(opening, facts)]
            drafts = (" ".join(written[:count]) for count in range(most, 0, -1))
        else:
            drafts = (write_up(facts, count) for count in range(most, 0, -1))
        return next((draft for draft in drafts if 0 < len(draft.split()) <= words), None)

    def _write(
        self, branch: Edit, reasoning: str, base: Round, added: list[str], rounds: Sequence[Round]
    ) -> Prompt:
        facts, found = (*base.prompt.facts, *added), base.assessment
        itemised = found.missing or found.untrue or found.too_long  # The `self` scorer's is not.
        text = self.prompts.render(
            "refiner",
            "rules",
            original=rounds[0].prompt.text,
            facts=facts,
            advice=None if itemised else found.suggestion,
            careful=any(round_.assessment.untrue for round_ in rounds),
            brief=any(round_.assessment.too_long for round_ in rounds),
        )
        return Prompt(branch, text, reasoning, facts)


def _harm(before: Round, last: Round) -> str:
    if last.cut:
        return "After the last edit the caption ran into the length limit."
    was, now = before.assessment, last.assessment
    lost, invented = set(now.missing) - set(was.missing), set(now.untrue) - set(was.untrue)
    return f"The last edit lost {len(lost)} points and brought {len(invented)} false statements."
