"""Opening a video file, and telling its faults from the machine's."""

import errno
import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer

from autocaption_dagster.errors import BadVideo

# Playlist formats are left out: FFmpeg would follow them to other files and to the network.
_FORMATS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,gif"
MOST_PIXELS = 8192 * 4352  # 8K
_LARGEST_ALLOCATION = 2**31  # FFmpeg refuses a larger one without asking the system.
# EIO, EPERM and EINVAL are not among them, since FFmpeg gives those for damaged data.
_SYSTEM_ERRORS = (errno.EACCES, errno.EAGAIN, errno.EMFILE, errno.ENFILE, errno.ENOENT)
_MISSING_PARTS = (av.error.FilterNotFoundError, av.error.OptionNotFoundError)


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """An error of FFmpeg's that the file caused, here or in the block, becomes `BadVideo`."""
    if path.stat().st_size == 0:
        raise BadVideo("the file is empty")
    options = {"format_whitelist": _FORMATS}
    try:
        with av.open(str(path.absolute()), container_options=options) as container:
            yield container, _video_stream(container)
    except av.FFmpegError as error:
        if not caused_by_file(error):
            raise
        raise BadVideo(f"not a readable video: {error.strerror}") from error


def caused_by_file(error: av.FFmpegError) -> bool:
    if error.errno == errno.ENOMEM:  # Which a damaged header gives too, by an absurd size.
        return _memory_is_free()
    return error.errno not in _SYSTEM_ERRORS and not isinstance(error, _MISSING_PARTS)


def _memory_is_free() -> bool:
    try:
        mmap.mmap(-1, _LARGEST_ALLOCATION, mmap.MAP_PRIVATE).close()
    except OSError:
        return False
    return True


def _video_stream(container: InputContainer) -> av.VideoStream:
    cover_art = av.stream.Disposition.attached_pic
    streams = [s for s in container.streams.video if not s.disposition & cover_art]
    if not streams:
        raise BadVideo("the file has no video stream")
    if (decoder := streams[0].codec_context) is None:
        raise BadVideo("FFmpeg has no decoder for the video's codec")
    if decoder.width * decoder.height > MOST_PIXELS:
        raise BadVideo(f"its pictures are {decoder.width} by {decoder.height}, and the limit is 8K")
    decoder.options = {"max_pixels": str(MOST_PIXELS)}  # They may grow on the way.
    return streams[0]
