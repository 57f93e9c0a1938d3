"""The stages of scoring and audit."""

from autocaption_dagster.pipeline.stages.stage import Stage

STAGES: tuple[Stage, ...] = ()
