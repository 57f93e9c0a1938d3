"""A code location of your own, with two AutoCaption homes in it. See docs/dagster.md."""

import os
from collections.abc import Sequence
from pathlib import Path

import dagster as dg
import pyarrow as pa
from PIL import Image, ImageStat

from autocaption_dagster.definitions import build_definitions
from autocaption_dagster.models.interface import Generator, Reply, Request
from autocaption_dagster.resources import Inference
from autocaption_dagster.settings.models import ModelSettings
from autocaption_dagster.video.video import Video


class LightMeter:
    """The smallest captioner there is. Yours would call your own model or gateway here."""

    def __init__(self, frames: int, dark_below: int) -> None:
        self._frames, self._dark_below = frames, dark_below

    async def generate(self, video: Video | None, requests: Sequence[Request]) -> list[Reply]:
        assert video
        images: list[Image.Image] = video.frames(self._frames).images
        level = sum(ImageStat.Stat(image.convert("L")).mean[0] for image in images) / len(images)
        text = f"The lighting is {'dim' if level < self._dark_below else 'bright'}."
        return [Reply(text, cut=False, input_tokens=0, output_tokens=0) for _ in requests]


class OurInference(Inference):
    dark_below: int = 80

    def start_model(self, model: ModelSettings) -> Generator:
        return LightMeter(model.frames, self.dark_below)


@dg.asset(
    ins={"benchmark": dg.AssetIn(["pets", "benchmark"])},
    description="How many key points each category has, at each threshold.",
)
def pet_categories(benchmark: pa.Table) -> list[dict[str, object]]:
    counts = benchmark.group_by(["threshold", "category"]).aggregate([([], "count_all")])
    return counts.to_pylist()


@dg.asset_check(asset=dg.AssetKey(["pets", "benchmark"]))
def has_actions(benchmark: pa.Table) -> dg.AssetCheckResult:
    actions = benchmark["category"].to_pylist().count("action")
    return dg.AssetCheckResult(passed=actions > 0, metadata={"actions": actions})


@dg.definitions
def defs() -> dg.Definitions:
    homes = Path(os.environ.get("HOMES", "."))
    ours = OurInference(
        models={"light-meter": {"name": "light-meter", "backend": "custom", "revision": "1"}},
        roles={"ranked": ["light-meter"]},
    )
    return dg.Definitions.merge(
        dg.Definitions(
            assets=[pet_categories], asset_checks=[has_actions], executor=dg.multiprocess_executor
        ),
        build_definitions(homes / "pets", key_prefix="pets", inference=ours),
        build_definitions(homes / "sport", key_prefix="sport"),
    )
