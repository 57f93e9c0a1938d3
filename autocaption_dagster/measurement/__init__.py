"""The camera, the cuts and what moves, measured from pixels. Even large models misjudge these."""

from autocaption_dagster.measurement.claims import measurable
from autocaption_dagster.measurement.measuring import measure
from autocaption_dagster.measurement.proposals import Proposal, propose, propose_for
from autocaption_dagster.measurement.results import Box, Leg, Measurements, Span, Track
from autocaption_dagster.measurement.settling import settle

VERSION = 2  # Raise it when the same video or statement gives another result.

__all__ = [
    "VERSION",
    "Box",
    "Leg",
    "Measurements",
    "Proposal",
    "Span",
    "Track",
    "measurable",
    "measure",
    "propose",
    "propose_for",
    "settle",
]
