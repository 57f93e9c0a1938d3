"""Starts each model at its first cache miss, and holds its device until the run ends."""

import asyncio
import gc
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from autocaption_dagster.errors import UserError
from autocaption_dagster.home import Home
from autocaption_dagster.models.devices import DeviceLocks, card
from autocaption_dagster.models.interface import CustomModel, Embedder, Entailment, Generator
from autocaption_dagster.models.pins import PinnedModel, Pins
from autocaption_dagster.models.remote.budget import Budget
from autocaption_dagster.models.remote.managed import Servers, memory_shares
from autocaption_dagster.models.remote.pictures import FrameCache
from autocaption_dagster.progress import log
from autocaption_dagster.settings import Settings
from autocaption_dagster.storage.folder import Folder

if TYPE_CHECKING:
    import torch

    from autocaption_dagster.models.local.features import FeatureCache
    from autocaption_dagster.models.local.network import Network
    from autocaption_dagster.models.remote.client import ServerModel


class Loader:
    def __init__(
        self,
        home: Home,
        settings: Settings,
        pins: Pins,
        store: Folder,
        run_id: str,
        custom_model: CustomModel | None,
    ) -> None:
        self._home, self._settings, self._pins = home, settings, pins
        self._custom_model = custom_model
        self._loaded: dict[object, Any] = {}
        self._clients: list[ServerModel] = []
        self._has_had_weights = False
        self._locks = DeviceLocks(f"run {run_id} of {home.path}")
        views = {(model.frames, model.pixels, model.reader) for model in settings.everyone()}
        self._frame_cache = FrameCache(settings.videos_in_flight * len(views))
        self.halted = asyncio.Event()  # Once set, no further request is sent to any server.
        self.budget = Budget(store, home.path, settings.budget)
        managed = [model for model in settings.everyone() if model.backend == "managed"]
        gpus = {gpu for model in managed for gpu in model.gpus}
        self.servers = Servers(home.path / "servers", self._locks, gpus)

    def model(self, spec: PinnedModel, adapter: Path | None = None) -> Generator:
        start = self._in_process if spec.settings.in_process else self._on_server
        start = self._custom if spec.settings.backend == "custom" else start
        place = None if spec.settings.in_process else spec.settings.model_dump_json()
        model: Generator = self._once((spec.identity, place, adapter), lambda: start(spec, adapter))
        return model

    def embedder(self, spec: PinnedModel) -> Embedder:
        from autocaption_dagster.models.local.encoders import SentenceEmbedder

        model: Embedder = self._once(
            (spec.label, "embedder"), lambda: SentenceEmbedder(spec, self._device(spec))
        )
        return model

    def entailment(self, spec: PinnedModel) -> Entailment:
        from autocaption_dagster.models.local.encoders import NliModel

        model: Entailment = self._once(
            (spec.label, "judge"), lambda: NliModel(spec, self._device(spec))
        )
        return model

    def network(self, spec: PinnedModel) -> Network:
        """A fresh copy each time, since its user alters it."""
        from autocaption_dagster.models.local.network import Network

        return Network(spec, self.hold_devices(spec, 1)[0], self.features())

    def hold_devices(self, spec: PinnedModel, count: int) -> list[torch.device]:
        """One for each process: cards from `device` on, or else that same device."""
        from autocaption_dagster.models.local.network import choose_device

        first = self._device(spec)
        if first.type != "cuda":
            self._locks.hold([first.type])
            return count * [first]
        cards = list(range(first.index, first.index + count))
        devices = [choose_device(f"cuda:{number}") for number in cards]
        self.servers.refuse_shared_cards(cards, f"{spec.source} in this process")
        self._locks.hold(f"gpu-{card(number)}" for number in cards)
        return devices

    def features(self) -> FeatureCache:
        from autocaption_dagster.models.local.features import FeatureCache

        limit = self._settings.feature_cache_gb * 1e9
        return FeatureCache(self._home.path / "cache" / "features", limit)

    async def disconnect(self) -> None:
        for client in self._clients:
            await client.close()
        self._frame_cache.clear()
        self.budget.settle()

    def release(self) -> None:
        """Frees the models, servers and devices. They come back when next needed."""
        self._loaded, self._clients = {}, []
        self.servers.stop()
        # With torch imported, a collection takes most of a second.
        if self._has_had_weights and (torch := sys.modules.get("torch")):
            gc.collect()
            torch.cuda.empty_cache()
        self._locks.release()

    def _in_process(self, spec: PinnedModel, adapter: Path | None) -> object:
        from autocaption_dagster.models.local.packed import PackedModel
        from autocaption_dagster.models.local.plain import PlainModel

        if spec.settings.backend == "vqa":
            from autocaption_dagster.models.local.vqa import VqaModel

            return VqaModel(spec, self.hold_devices(spec, 1)[0], self.features())
        network = self.network(spec)
        if adapter:
            network.adapt(adapter)
        return PackedModel(network) if network.packs else PlainModel(network)

    def _custom(self, spec: PinnedModel, adapter: Path | None) -> Generator:
        if self._custom_model is None:
            raise UserError(
                f"{spec.source} has the custom backend, so it runs only where your code passes it "
                "in: as the `inference` of build_definitions, or the `custom_model` of Pipeline"
            )
        self._has_had_weights = True
        return self._custom_model(spec.settings)

    def _on_server(self, spec: PinnedModel, adapter: Path | None) -> Generator:
        from autocaption_dagster.models.remote.client import ServerModel
        from autocaption_dagster.models.remote.endpoint import url_of

        settings, managed = spec.settings, spec.settings.backend == "managed"
        memory_shares(self._settings.everyone())

        async def url() -> str:
            return await self.servers.url(spec, adapter) if managed else url_of(settings)

        # How frames are sent may follow from the name, which an adapter's requests do not have.
        name = adapter.name if adapter and managed else "adapter"
        served = {"name": name, "frames_as": "video" if settings.as_video else "images"}
        named = settings.model_copy(update=served) if adapter else settings
        check = (lambda _: None) if managed else partial(self._pins.check_served, spec)
        self._clients.append(
            ServerModel(named, url, self.budget, check, self.halted, self._frame_cache)
        )
        return self._clients[-1]

    def _device(self, spec: PinnedModel) -> torch.device:
        from autocaption_dagster.models.local.network import choose_device

        log.info("Loading %s", spec.source)
        self._has_had_weights = True
        return choose_device(self._settings.device)

    def _once(self, key: object, load: Callable[[], object]) -> Any:
        if key not in self._loaded:
            self._loaded[key] = load()
        return self._loaded[key]
