"""Reading a video file's packets and frames, and telling its faults from the machine's."""

import errno
import mmap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, cast

import av
from av.container import InputContainer

from autocaption_dagster.errors import BadVideo

# Playlist formats are left out: FFmpeg would follow them to other files and to the network.
_FORMATS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,gif"
MOST_PIXELS = 8192 * 4352  # 8K
_DECODER_OPTIONS: dict[str, Any] = {"max_pixels": str(MOST_PIXELS)}  # They may grow on the way.
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}  # FFmpeg's own ignore alpha.
_LARGEST_ALLOCATION = 2**31  # FFmpeg refuses a larger one without asking the system.
# EIO, EPERM and EINVAL are not among them, since FFmpeg gives those for damaged data.
_SYSTEM_ERRORS = (errno.EACCES, errno.EAGAIN, errno.EMFILE, errno.ENFILE, errno.ENOENT)
_MISSING_PARTS = (av.error.FilterNotFoundError, av.error.OptionNotFoundError)
DAMAGED = "the video is damaged: some of its pictures cannot be decoded"
type Packet = av.Packet[av.VideoStream]


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    if path.stat().st_size == 0:
        raise BadVideo("the file is empty")
    options = {"format_whitelist": _FORMATS}
    with file_faults(), av.open(str(path.absolute()), container_options=options) as container:
        yield container, _video_stream(container)


@contextmanager
def file_faults() -> Iterator[None]:
    """Turns those of FFmpeg's errors that a file can cause into `BadVideo`."""
    try:
        yield
    except av.FFmpegError as error:
        if not _caused_by_file(error):
            raise
        raise BadVideo(f"not a readable video: {error.strerror}") from error


def packets(container: InputContainer, stream: av.VideoStream) -> Iterator[tuple[int, Packet]]:
    """Yields each packet with its timestamp, which AVI and MPEG streams may leave out."""
    following = 0
    for packet in container.demux(stream):
        if packet.size:
            if (stamp := packet.pts) is None:
                stamp = following if packet.dts is None else packet.dts
            following = stamp + (packet.duration or 1)
            yield stamp, packet


def copy_of(packet: Packet) -> Packet:
    """Without its flags, so that it is decoded even where an edit list hides it."""
    copy = av.Packet(bytes(packet))
    for side_data in packet.iter_sidedata():
        copy.set_sidedata(side_data)
    return cast("Packet", copy)


def decoder_of(stream: av.VideoStream, *, alpha: bool) -> av.VideoCodecContext:
    usual = stream.codec_context
    if not alpha or usual.name not in _ALPHA_DECODERS:
        return usual
    decoder = cast("av.VideoCodecContext", av.CodecContext.create(_ALPHA_DECODERS[usual.name], "r"))
    decoder.options = _DECODER_OPTIONS.copy()
    decoder.color_trc, decoder.color_primaries = usual.color_trc, usual.color_primaries
    return decoder


def decoded(
    decoder: av.VideoCodecContext, run: Iterable[Packet], *, forgiving: bool
) -> Iterator[av.VideoFrame]:
    """All the frames of a run of packets, after which the decoder is ready for another run."""
    for packet in chain(run, [None]):
        try:
            yield from decoder.decode(packet)
        except av.FFmpegError as error:
            if not (forgiving and _caused_by_file(error)):
                raise
    decoder.flush_buffers()


def _caused_by_file(error: av.FFmpegError) -> bool:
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
    decoder.options = _DECODER_OPTIONS.copy()
    return streams[0]
