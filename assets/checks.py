"""The pipeline's invariants as asset checks. One that fails stops what would read the partition."""

import dagster as dg

from autocaption_dagster.pipeline.asset_checks import Faults, asset_checks_of


def check_specs(
    table: str, key: dg.AssetKey, partitions: dg.PartitionsDefinition[str] | None
) -> list[dg.AssetCheckSpec]:
    return [
        dg.AssetCheckSpec(
            check.name,
            asset=key,
            description=check.description,
            blocking=not check.warning,
            partitions_def=partitions,
        )
        for check in asset_checks_of(table)
    ]


def check_results(faults: Faults) -> list[dg.AssetCheckResult]:
    return [
        dg.AssetCheckResult(
            check_name=check.name,
            passed=fault is None,
            severity=dg.AssetCheckSeverity("WARN" if check.warning else "ERROR"),
            description=fault,
        )
        for check, fault in faults.items()
    ]
