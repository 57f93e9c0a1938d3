"""The pipeline's invariants as asset checks. One that fails stops what would read the partition."""

import dagster as dg

from autocaption_dagster.pipeline.invariants import invariants_of
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.store.manifest import Manifest


def check_specs(table: str) -> list[dg.AssetCheckSpec]:
    return [
        dg.AssetCheckSpec(i.name, asset=table, description=i.description, blocking=not i.warning)
        for i in invariants_of(table)
    ]


def check_results(manifest: Manifest, pipeline: Pipeline) -> list[dg.AssetCheckResult]:
    return [
        dg.AssetCheckResult(
            check_name=invariant.name,
            passed=fault is None,
            severity=dg.AssetCheckSeverity("WARN" if invariant.warning else "ERROR"),
            description=fault and f"{manifest.partition}: {fault}",
            metadata={"partition": manifest.partition.key},
        )
        for invariant in invariants_of(manifest.partition.table)
        for fault in [invariant.fault(manifest, pipeline)]
    ]
