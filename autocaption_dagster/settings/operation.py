"""The settings of running the pipeline: what it builds, what it takes in, and when."""

from typing import Annotated

from pydantic import Field

from autocaption_dagster.settings.section import Name, Section, Share


class BuildSettings(Section):
    dpo: bool = True
    """Whether `run` and the schedule train `dpo_checkpoint`."""
    sft: bool = False
    """Whether they make `sft_captions` and train `sft_checkpoint`."""
    ranking: bool = True
    """Whether they caption the `test` videos, and make `leaderboard` and `benchmark_audit`."""
    dataset: bool = False
    """Whether they caption every usable video, as `dataset_captions`."""


class LimitSettings(Section):
    seconds: float = Field(default=180, gt=0)
    """A longer file is cut into clips at its shots, since a few frames cannot show it."""
    gigabytes: float = Field(default=200, gt=0)
    """A larger file is quarantined unread."""
    quarantine_share: Share = 0.1
    """An asset check warns of a batch with a larger share of its videos quarantined."""
    removed_share: Share = 0.25
    """If a larger share of the videos leaves at once, `run` stops until `--accept-removals`."""


class FilterSettings(Section):
    min_side: int = Field(default=32, ge=0)
    """A video with a side of fewer pixels is filtered as tiny. 0 keeps all."""
    min_contrast: Share = 0.05
    """A video with less `contrast` in every frame is filtered as blank. 0 keeps all."""
    min_motion: Share = 0.0
    """A video with less `motion` is filtered as still. 0 keeps all."""
    best_copy: bool = False
    """Of a video's near-copies, only the best is searched, and the others are filtered."""


class WatchSettings(Section):
    interval_s: int = Field(default=30, ge=1)
    """The time between two looks at the source."""
    settle_s: float = Field(default=30, ge=0)
    """A local file counts as uploaded once it has not changed for this long."""
    retrain_cron: Annotated[str, Field(pattern=r"^\S+( \S+){4}$")] = "0 * * * *"
    """When the schedule looks at the pairs, in UTC."""
    retrain_growth: float = Field(default=0.2, ge=0)
    """It retrains once they have grown by this share since the last checkpoint."""


class S3Settings(Section):
    endpoint_url: Annotated[str, Field(pattern=r"^https?://[^\s@?#]+$")] | None = None
    """Another S3-compatible server than Amazon's. Keys come from AWS's usual places."""
    region_name: Name | None = None
    """The bucket's region, if AWS's own configuration does not give it."""
    profile_name: Name | None = None
    """A profile of AWS's configuration."""
