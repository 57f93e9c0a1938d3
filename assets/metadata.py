"""What a materialization shows. Texts go in as tables and JSON, which Dagster shows as text."""

from typing import Any

import dagster as dg

from autocaption_dagster.pipeline.lineage import lineage
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.status import Status
from autocaption_dagster.progress import log
from autocaption_dagster.reflection.audit import audit
from autocaption_dagster.report.overview import smoothed
from autocaption_dagster.rows import PreferencePair
from autocaption_dagster.store.manifest import Manifest
from autocaption_dagster.store.tables import TABLES, Table
from autocaption_dagster.store.tables.training import PREFERENCE_PAIRS

_BARS = "▁▂▃▄▅▆▇█"
_LINEAGE = ("missing_batches", "stale_because", "upstream", "models", "settings")
_PREVIEW_ROWS = 8
_PREVIEW_CHARACTERS = 300


def column_schema(table: Table) -> dg.TableSchema:
    columns = table.columns.items()
    return dg.TableSchema([dg.TableColumn(n, str(kind), about) for n, (kind, about) in columns])


def metadata(manifest: Manifest, status: Status) -> dict[str, Any]:
    partition, store = manifest.partition, status.store
    table, facts = TABLES[partition.table], lineage(partition, store, status)
    entries: dict[str, Any] = {
        "dagster/partition_row_count" if any(partition[1:]) else "dagster/row_count": manifest.rows,
        **{key: facts[key] for key in ("threshold", "batch", "note") if facts[key]},
        "drops": dg.MetadataValue.json(facts["drops"]),
        **{key: dg.MetadataValue.json(facts[key]) for key in _LINEAGE if facts[key]},
        "dagster/column_schema": column_schema(table),
        "file": dg.MetadataValue.path(store.folder.address(store.key(manifest))),
    }
    if table is PREFERENCE_PAIRS:
        pairs = PreferencePair.from_rows(store.rows(manifest))
        entries["audit"] = dg.MetadataValue.json(audit(pairs))
    if table.adapters and manifest.rows:  # As numbers, which Dagster plots by partition.
        [row] = store.rows(manifest)
        entries |= {name: value for name, value in row.items() if isinstance(value, int | float)}
    shown = [name for name, (kind, _) in table.stage_columns.items() if not kind.num_fields]
    curves = [name for name in table.stage_columns if name.startswith("curve_")]
    if rows := store.read(manifest, [*shown, *curves]).slice(0, _PREVIEW_ROWS).to_pylist():
        records = [dg.TableRecord({name: _cell(row[name]) for name in shown}) for row in rows]
        schema = dg.TableSchema([dg.TableColumn(name) for name in shown])
        entries["preview"] = dg.MetadataValue.table(records, schema)
        entries |= {n: dg.MetadataValue.md(_plot(rows[0][n])) for n in curves if rows[0][n]}
    return entries


def log_outcome(manifest: Manifest, pipeline: Pipeline, context: dg.AssetExecutionContext) -> None:
    # A host's instance does not put our own logger on the run's page.
    logger = log if log.name in context.instance.managed_python_loggers else context.log
    drops = ", ".join(f"{reason} ({n})" for reason, n in manifest.all_drops.most_common())
    rows = f"{manifest.rows} row{'s' * (manifest.rows != 1)}"
    logger.info(f"{manifest.partition}: {rows}" + (f"; left out: {drops}" if drops else ""))
    if quarantined := {v: entry for v, entry in manifest.videos.items() if entry.quarantined}:
        find = pipeline.video_finder()
        for video, entry in quarantined.items():
            logger.warning(f"Quarantined {find(video).address}: {', '.join(entry.drops)}")


def _plot(values: list[float]) -> str:
    """Dagster plots a figure across materializations only, so the steps are drawn in text."""
    means = smoothed(values, 60)
    low, high = min(means), max(means)
    bars = "".join(_BARS[round(7 * (mean - low) / (high - low or 1))] for mean in means)
    return f"`{means[0]:.3g} {bars} {means[-1]:.3g}` over {len(values)} steps"


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    return "" if value is None else str(value)[:_PREVIEW_CHARACTERS]
