"""The figures of the report's first page."""

from collections import defaultdict
from datetime import UTC, datetime
from math import ceil
from statistics import fmean
from typing import Any

from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.reflection.audit import audit
from autocaption_dagster.report.funnel import funnels
from autocaption_dagster.rows import PreferencePair
from autocaption_dagster.store.tables import TABLES, Row

_SPENDING = """
    SELECT role, model, sum(calls) AS calls, sum(cached) AS cached, sum(input_tokens) AS input,
        sum(output_tokens) AS output, sum(seconds) AS seconds, coalesce(sum(cost), 0) AS cost
    FROM model_calls GROUP BY ALL ORDER BY seconds DESC
"""
_COMPARISONS = """
    FROM comparisons WHERE gain > 0 OR (coalesce(gain, 0) = 0 AND model < other) ORDER BY ALL
"""
_MOST_POINTS = 200  # Of a curve.


def overview(pipeline: Pipeline) -> dict[str, Any]:
    def rows(sql: str) -> list[Row]:
        return list(pipeline.query(sql).rows())

    store, status = pipeline.store, pipeline.status()
    heads = [head for table in TABLES for head in store.heads(table)]
    thresholds = sorted({head.partition.threshold or 0 for head in heads} - {0})
    stale = {t: next(iter(found.values()))[0] for t in TABLES if (found := status.stale(t))}
    categories = "SELECT threshold, category, count(*) AS n FROM benchmark GROUP BY ALL"
    pairs = {head.partition.threshold: head for head in store.heads("preference_pairs")}
    return {
        "home": pipeline.home.path.name,
        "written": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        "thresholds": thresholds or [None],
        "stale": stale,
        "splits": rows(
            "SELECT split, count(*) AS n FROM raw_videos WHERE status = 'ok' GROUP BY 1"
        ),
        "funnels": funnels(pipeline, thresholds or [None], stale),
        "categories": _by_category(rows(categories)),
        "leaderboard": rows("FROM leaderboard WHERE genre IS NULL ORDER BY threshold, rank, model"),
        "comparisons": rows(_COMPARISONS),
        "findings": rows("FROM benchmark_audit"),
        "pair_audits": {
            t: audit(PreferencePair.from_rows(store.rows(head)))
            for t, head in pairs.items()
            if head.rows
        },
        "checkpoints": [
            row | {"table": head.partition.table, "curves": _curves(row)}
            for head in heads
            if TABLES[head.partition.table].adapters
            for row in store.read(head).to_pylist()
        ],
        "spending": rows(_SPENDING),
        "models": {role: model for head in heads for role, model in head.models.items()},
    }


def _by_category(rows: list[Row]) -> dict[str, dict[float | None, int]]:
    """Each category's count at each threshold, the commonest first."""
    counts: dict[str, dict[float | None, int]] = defaultdict(dict)
    for row in sorted(rows, key=lambda row: (-row["n"], row["category"])):
        counts[row["category"]][row["threshold"]] = int(row["n"])
    return counts


def _curves(row: Row) -> dict[str, list[float]]:
    return {
        name.removeprefix("curve_"): [
            round(mean, 3) or 0 for mean in smoothed(values, _MOST_POINTS)
        ]
        for name, values in row.items()
        if name.startswith("curve_") and values
    }


def smoothed(values: list[float], most: int) -> list[float]:
    """A long curve as the means of runs of steps."""
    run = ceil(len(values) / most)
    return [fmean(values[start : start + run]) for start in range(0, len(values), run)]
