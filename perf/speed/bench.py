"""What the comparisons share: the models, the clips and the clock."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, NamedTuple

import autocaption_dagster
from autocaption_dagster.home import Home
from autocaption_dagster.models.pins import PinnedModel, Pins
from autocaption_dagster.settings.layers import resolve
from autocaption_dagster.settings.models import ModelSettings
from autocaption_dagster.video.video import Video

CLIPS = sorted(Path(autocaption_dagster.__file__).with_name("samples").glob("*.mp4"))


class Result(NamedTuple):
    ours: float  # Seconds.
    baseline: float
    note: str


@dataclass(frozen=True)
class Size:
    profile: str  # It gives the frames, the sampling and the training recipe.
    random_model: str | None  # Plays every role. Without one, the profile's own models do.
    pairs: tuple[int, int]  # Videos, and pairs of each.
    caption_tokens: tuple[int, int]  # Of a chosen and a rejected caption.
    frames: int | None = None


SIZES = {
    "small": Size("cpu", None, (4, 4), (36, 24)),
    "7b": Size("paper", "7b", (4, 4), (320, 260)),
    "tiny": Size("cpu", "qwen2_5_vl", (1, 2), (12, 8), frames=2),  # To try the comparisons out.
}


class Bench:
    def __init__(self, size: Size, folder: Path, whole: bool = False) -> None:
        self.size, self.folder, self.whole = size, folder, whole
        # The comparisons are of chat models, and the `cpu` profile's second verifier is not one.
        roles = {"verifiers": ["smolvlm2-500m", "smolvlm2-256m"]} if size.profile == "cpu" else {}
        self.settings = resolve({"profile": size.profile, "roles": roles})
        self.videos = [Video.from_file(clip) for clip in CLIPS]

    @cached_property
    def device(self) -> Any:
        from autocaption_dagster.models.local.network import choose_device

        return choose_device("auto")

    def cast(self, role: str) -> list[PinnedModel]:
        """A role's models, in process. Random weights make one model, whatever the profile has."""
        models = self.settings.cast(role)
        if self.size.random_model:
            view = {"frames": self.size.frames or models[0].frames, "pixels": models[0].pixels}
            return [PinnedModel(ModelSettings(name="random", **view), self._random_weights, "0")]
        return [Pins(Home(self.folder)).find(model, pin=True) for model in models]

    def network(self, spec: PinnedModel, stock: bool = False) -> Any:
        """A fresh one, with nothing encoded. A `stock` one has none of our kernels."""
        from autocaption_dagster.models.local.features import FeatureCache
        from autocaption_dagster.models.local.network import Network

        network = Network(spec, self.device, FeatureCache(Path(mkdtemp(dir=self.folder)), 1e10))
        if stock:
            network.model.set_attn_implementation("sdpa")
        return network

    def time(self, work: Callable[..., object], *arguments: object) -> float:
        """Wall-clock seconds, until the device is done too."""
        import torch

        wait = torch.get_device_module(self.device).synchronize
        wait()
        return timed(lambda: (work(*arguments), wait()))

    @cached_property
    def _random_weights(self) -> Path:
        import tiny

        folder, family = self.folder / "model", self.size.random_model
        with self.device:
            return Path(tiny.write_7b(folder) if family == "7b" else tiny.write(family, folder))


def timed(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start
