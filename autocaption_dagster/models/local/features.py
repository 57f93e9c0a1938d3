"""Encoded videos on disk, so that search, reflection and training run a vision tower once."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from autocaption_dagster.checksum import BLANK, matches_checksum, with_checksum
from autocaption_dagster.files import replacing
from autocaption_dagster.progress import log


class FeatureCache:
    """Past `limit_bytes`, the least recently used videos go."""

    def __init__(self, folder: Path, limit_bytes: float) -> None:
        self.folder, self.limit_bytes = folder, limit_bytes
        files = [(file.stat(), file) for file in folder.glob("*.safetensors")]
        files.sort(key=lambda entry: entry[0].st_mtime)
        self._sizes = {file: stat.st_size for stat, file in files}  # Oldest first.
        self._total = sum(self._sizes.values())

    def get(
        self, video_id: str, key: str, compute: Callable[[], dict[str, Tensor]]
    ) -> dict[str, Tensor]:
        """A file names its video, so that `forget` can find it."""
        file = self.folder / f"{key}.safetensors"
        if features := _read(file):
            file.touch()
        else:
            features = compute()
            with replacing(file) as draft:
                draft.write_bytes(with_checksum(save(features, BLANK | {"video_id": video_id})))
        size = sum(tensor.nbytes for tensor in features.values())
        self._total += size - self._sizes.pop(file, 0)
        self._sizes[file] = size
        while self._total > self.limit_bytes:
            oldest = next(iter(self._sizes))
            self._total -= self._sizes.pop(oldest)
            oldest.unlink(missing_ok=True)
        return features


def _read(file: Path) -> dict[str, Tensor] | None:
    with suppress(FileNotFoundError):
        with suppress(SafetensorError):
            if matches_checksum(data := file.read_bytes()) is not False:
                return load(data)
        log.warning("%s is damaged; encoding its video again.", file)
    return None
