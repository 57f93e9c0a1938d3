"""The pipeline's invariants as asset checks. One that fails stops what would read the partition."""

import dagster as dg

from autocaption_dagster.pipeline.invariants import Faults, invariants_of
from autocaption_dagster.store.manifest import Manifest


def check_specs(table: str) -> list[dg.AssetCheckSpec]:
    return [
        dg.AssetCheckSpec(i.name, asset=table, description=i.description, blocking=not i.warning)
        for i in invariants_of(table)
    ]


def check_results(manifest: Manifest, faults: Faults) -> list[dg.AssetCheckResult]:
    return [
        dg.AssetCheckResult(
            check_name=invariant.name,
            passed=fault is None,
            severity=dg.AssetCheckSeverity("WARN" if invariant.warning else "ERROR"),
            description=fault,
            metadata={"partition": manifest.partition.key},
        )
        for invariant, fault in faults.items()
    ]
