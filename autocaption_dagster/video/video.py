"""A video as the stages see it: an id, and frames on demand."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from autocaption_dagster.errors import BadVideo, UserError
from autocaption_dagster.files import replacing
from autocaption_dagster.hashing import digest, digest_file, file_stamp
from autocaption_dagster.settings.operation import LimitSettings
from autocaption_dagster.storage.downloads import Downloads
from autocaption_dagster.storage.folder import Folder
from autocaption_dagster.video.close_up import CloseUp
from autocaption_dagster.video.frames import Frames, Rate, Reader, Span, Which
from autocaption_dagster.video.isolation import SAMPLE_FRAMES, apart
from autocaption_dagster.video.limits import size_fault

_ENCODING_EFFORT = 30


@dataclass(frozen=True)
class Video:
    id: str
    path: Path  # For a video on S3, only its name.
    prefix: Folder | None = field(default=None, compare=False)  # The S3 folder that holds it.
    corrections: str | None = field(default=None, compare=False)  # As `raw_videos` has them.
    close_up: CloseUp | None = None  # With one, its frames are those of the close-up alone.
    # A clip's span in its file, and that file's id. Times in a clip count from its own start.
    start_s: float | None = None
    end_s: float | None = None
    file_id: str | None = None
    stamp: str | None = field(default=None, compare=False)  # The file's, when it was hashed.
    cache: Path | None = field(default=None, compare=False)  # For what a file's clips share.

    @classmethod
    def from_file(cls, path: Path | str) -> Video:
        require_file(path := Path(path))
        stamp = file_stamp(path)
        return cls(digest_file(path), path, stamp=stamp)

    @classmethod
    def within_limits(cls, path: Path, limits: LimitSettings) -> Video:
        """Refuses a file that a run would quarantine, even if no model will have to decode it."""
        require_file(path)
        if fault := size_fault(path.stat().st_size, limits.gigabytes):
            raise BadVideo(fault)
        video = cls.from_file(path)
        frames = video.frames(1, pixels=1, longest_s=limits.seconds)
        return replace(video, corrections=",".join(frames.corrections) or None)

    @property
    def cache_key(self) -> str:
        """For what a model made of its frames, which are other frames once they are corrected."""
        whole = digest(self.id, self.corrections) if self.corrections else self.id
        return digest(whole, vars(self.close_up)) if self.close_up else whole

    def closer(self, close_up: CloseUp) -> Video:
        return replace(self, close_up=close_up)

    @property
    def whole(self) -> Video:
        return replace(self, close_up=None)

    @property
    def span(self) -> Span | None:
        if self.start_s is None or self.end_s is None:
            return None
        return Span(self.start_s, self.end_s)

    @property
    def kept_timeline(self) -> Path | None:
        return self.cache / "timelines" / f"{self.file_id or self.id}.npz" if self.cache else None

    @property
    def address(self) -> str:
        return self.prefix.address(self.path.name) if self.prefix else str(self.path)

    def frames(
        self,
        count: int | Rate,
        pixels: int | None = None,
        reader: Reader = "pyav",
        longest_s: float | None = None,
    ) -> Frames:
        close_up = self.close_up
        if close_up and close_up.boxes:
            return close_up.crop(_frames(self, close_up.times, None, reader, longest_s), pixels)
        return _frames(self, close_up.times if close_up else count, pixels, reader, longest_s)

    def sample(self, rate: Rate, pixels: int) -> Frames:
        """Frames of the whole picture. They are too many to keep for the next caller."""
        return _frames.__wrapped__(self, rate, pixels, "pyav", None)

    def duration_s(self, keep_over_s: float) -> float:
        """Its file's. The timeline of one longer than `keep_over_s` is kept for its clips."""
        with self.on_disk() as file:
            return float(apart("timeline_cache:duration_of", file, self.kept_timeline, keep_over_s))

    def write_mp4(self, file: Path) -> None:
        """This video alone, with its sound, as H.264 and AAC. A clip has to be encoded for it."""
        with self.on_disk() as source, replacing(file.absolute()) as draft:
            arguments = draft, self.span, self.kept_timeline
            apart("encode:write_mp4", source, *arguments, effort=_ENCODING_EFFORT)

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """A file with the very bytes that were indexed, lest others be stored under this id.

        For a clip, it is the whole file.
        """
        file_id = self.file_id or self.id
        found: str | None
        with ExitStack() as stack:
            try:
                if self.prefix:
                    assert self.cache
                    copy = Downloads(self.cache).copy(self.prefix, self.path.name, file_id)
                    file, found = stack.enter_context(copy)
                else:
                    file, stamp = self.path, file_stamp(self.path)
                    found = file_id if stamp == self.stamp else _hashed(file.absolute(), stamp)
            except FileNotFoundError, NotADirectoryError:
                found = None
            if found != file_id:
                raise UserError(
                    f"{self.address} was changed or removed after it was indexed; "
                    "run again, or materialize video_index first"
                )
            yield file


@lru_cache(maxsize=64)
def _hashed(path: Path, stamp: str) -> str | None:
    return digest_file(path) if path.is_file() else None


def require_file(path: Path) -> None:
    if not path.is_file():
        raise UserError(f"{path} is not a file")


@lru_cache(maxsize=2)  # The models that look at one video in turn share one decoding.
def _frames(
    video: Video, which: Which, pixels: int | None, reader: Reader, longest_s: float | None
) -> Frames:
    with video.on_disk() as file:
        arguments = which, pixels, reader, longest_s, video.span, video.kept_timeline
        frames: Frames = apart(SAMPLE_FRAMES, file, *arguments)
        return frames
