"""When a role fails, is it the video or the model? The other videos tell."""

from collections.abc import Callable
from dataclasses import dataclass, field

from autocaption_dagster.errors import UserError
from autocaption_dagster.models.interface import RoleFailed

_FEW = 4  # So many videos may fail together by chance.


@dataclass
class Failures:
    """The videos on which a role mostly failed. Nothing of them is stored if the run stops."""

    begun: int  # Videos that this run has worked on in this stage, or is working on.
    has_worked: Callable[[], bool]  # Whether the stage has done any video with these models.
    name_of: Callable[[str], str]
    videos: dict[str, RoleFailed] = field(default_factory=dict)
    _in_a_row: int = 0

    def add(self, video: str, failed: RoleFailed | None) -> None:
        """Notes how a video ended."""
        if failed is None:
            self._in_a_row = 0
            return
        self.videos[video] = failed
        self._in_a_row += not failed.failure.of_video
        if self._in_a_row > 2 * _FEW:  # A server may break late in a batch.
            self._stop()
        if len(self.videos) > _FEW:
            self.stop_if_most()

    def stop_if_most(self) -> None:
        if len(self.videos) <= self.begun / 2:
            return
        # A run may have nothing new but one video that is too long, or that the model refuses.
        own_fault = all(failed.failure.of_video for failed in self.videos.values())
        if not (own_fault and len(self.videos) <= _FEW and self.has_worked()):
            self._stop()

    def _stop(self) -> None:
        video, failed = list(self.videos.items())[-1]
        raise UserError(
            f"{failed} (on {len(self.videos)} of {self.begun} videos, such as "
            f"{self.name_of(video)}); no failure is stored, so mend the cause and run again"
        )
