"""What the audit needs of all the candidate points. They stay in Arrow, since they are many."""

from collections import Counter
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from autocaption_dagster.evaluation.audit import Answers, answers_of
from autocaption_dagster.rows import Verdict


class Survey:
    COLUMNS = ("video_id", "key_point_id", "passed", "level", "verdicts")

    def __init__(self, threshold: float, reviewed: Iterable[str]) -> None:
        self._threshold, self._reviewed = threshold, pa.array(list(reviewed), pa.string())
        self.usable: set[str] = set()  # The videos with a point that passed.
        self.kept = 0  # How many points the models keep at the threshold.
        self.levels: dict[str, float] = {}  # Of the reviewed points that passed.
        self.answers = Counter[Answers]()  # How many points the verifiers answered in each way.

    def add(self, batch: pa.Table) -> None:
        passed = batch.drop_columns("verdicts").filter(batch["passed"])
        self.usable.update(passed["video_id"].unique().to_pylist())
        self.kept += len(passed.filter(pc.less(passed["level"], self._threshold)))
        reviewed = passed.filter(pc.is_in(passed["key_point_id"], self._reviewed))
        self.levels |= {row["key_point_id"]: row["level"] for row in reviewed.to_pylist()}

        verdicts = batch["verdicts"].combine_chunks()
        answers = _answers_as_text(verdicts)
        distinct, counts = answers.value_counts().flatten()
        firsts = verdicts.take(pc.index_in(distinct, answers))
        for first, count in zip(firsts.to_pylist(), counts.to_pylist(), strict=True):
            self.answers[answers_of(Verdict.from_rows(first))] += count


def _answers_as_text(verdicts: pa.ListArray) -> pa.StringArray:
    """Each point's verifiers and their answers, since Arrow cannot count lists."""
    each = verdicts.values
    answers = each.field("accepted").cast(pa.string()).fill_null("")
    named = pc.binary_join_element_wise(each.field("verifier"), answers, "\t")
    return pc.binary_join(pa.ListArray.from_arrays(verdicts.offsets, named), "\n")
