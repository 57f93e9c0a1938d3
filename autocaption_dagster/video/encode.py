"""Writing a clip that looks and sounds as its source does."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
from av.video.frame import PictureType
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter

from autocaption_dagster.errors import BadVideo
from autocaption_dagster.video.colour import HDR
from autocaption_dagster.video.container import DAMAGED, Packet, file_faults, open_video
from autocaption_dagster.video.decode import every_frame
from autocaption_dagster.video.display import KNOWN_MATRICES, PRECISE
from autocaption_dagster.video.frames import Span
from autocaption_dagster.video.interlace import deinterlaced, windows
from autocaption_dagster.video.sound import sound_track
from autocaption_dagster.video.timeline import Timeline
from autocaption_dagster.video.timeline_cache import timeline_of

_MS = Fraction(1, 1000)
# One thread, so that cutting again gives the same bytes, and so the same videos. No B-frames,
# since with them an MP4 cannot say how long its last picture stays.
_X264 = {"crf": "18", "preset": "veryfast", "threads": "1", "bf": "0"}
_LONGEST_STILL_S = 3600  # So that one damaged timestamp cannot make clips without end.


class Shown(NamedTuple):
    frame: av.VideoFrame
    start_s: float
    end_s: float


def write_mp4(path: Path, file: Path, span: Span | None, kept: Path | None) -> None:
    """A whole file that browsers play as it is, is copied."""
    timeline = timeline_of(path, kept, span)
    if not span and not timeline.corrections and _is_plain_mp4(path):
        shutil.copyfile(path, file)
    else:
        write_clip(file, shown(path, timeline), path, timeline)


def _is_plain_mp4(path: Path) -> bool:
    with open_video(path) as (container, stream):
        brand, decoder = container.metadata.get("major_brand", ""), stream.codec_context
        sounds = [each.codec_context for each in container.streams.audio]
        return (
            container.format.name.startswith("mov")
            and brand.startswith(("iso", "mp4", "avc"))
            and (decoder.name, decoder.pix_fmt) in (("h264", "yuv420p"), ("h264", "yuvj420p"))
            and all(sound and sound.name == "aac" for sound in sounds)
        )


def shown(path: Path, timeline: Timeline) -> Iterator[Shown]:
    start_s = 0.0
    with file_faults():
        for window in windows(every_frame(path, timeline)):
            end = timeline.end if window.after is None else window.after.pts or 0
            end_s = max(timeline.seconds(end), start_s)
            frame = deinterlaced(window, timeline.parity)
            yield Shown(frame, start_s, min(end_s, start_s + _LONGEST_STILL_S))
            start_s = end_s


def write_clip(file: Path, pictures: Iterable[Shown], path: Path, timeline: Timeline) -> None:
    """With the sound that goes with the pictures in the file at `path`."""
    source, tagged = timeline.formats[0], _tags_suffice(timeline)
    convert = _as_stored(timeline) if tagged else _as_shown(timeline)
    rate = min(max(round(len(timeline.pictures) / timeline.duration_s), 1), 1000)
    with av.open(str(file), "w", "mp4") as container, ExitStack() as stack:
        stream = container.add_stream("libx264", rate, _X264)
        stream.codec_context.time_base = _MS
        if tagged:
            aspect = Fraction(source.pixel_aspect).limit_denominator(1000)
            stream.codec_context.sample_aspect_ratio = aspect
            stream.set_display_matrix(timeline.orientation.matrix)
        lengths: dict[int | None, int] = {}

        def mux(packets: list[Packet]) -> None:
            for packet in packets:
                packet.duration = lengths.pop(packet.pts)
                container.mux(packet)

        last = -1
        for picture in pictures:
            with file_faults():
                frame = convert(picture.frame)
            if last < 0:
                _describe(stream.codec_context, frame)
                start_s = picture.start_s
                sound_until = stack.enter_context(sound_track(container, path, timeline, start_s))
            last = max(last + 1, round((picture.start_s - start_s) * 1000))
            lengths[last] = max(round((picture.end_s - start_s) * 1000) - last, 1)
            frame.pts, frame.time_base, frame.pict_type = last, _MS, PictureType.NONE
            mux(stream.encode(frame))
            sound_until(picture.end_s - start_s)
        if last < 0:
            raise BadVideo(DAMAGED)
        mux(stream.encode())


def _tags_suffice(timeline: Timeline) -> bool:
    """Whether H.264 can hold the pictures as they are, with one set of tags for them all."""
    first, *others = timeline.formats
    plain_yuv = first.matrix in KNOWN_MATRICES and first.matrix != 0 and not first.is_rgb
    return plain_yuv and not timeline.transparent and all(other == first for other in others)


def _as_stored(timeline: Timeline) -> Callable[[av.VideoFrame], av.VideoFrame]:
    source, reformatter = timeline.formats[0], VideoReformatter()
    return lambda frame: reformatter.reformat(
        frame,
        *_even(source.width, source.height),
        "yuv420p10le" if source.transfer in HDR else "yuv420p",
        dst_color_range=source.range or None,
        threads=1,
    )


def _as_shown(timeline: Timeline) -> Callable[[av.VideoFrame], av.VideoFrame]:
    screen, reformatter = timeline.screen(), VideoReformatter()

    def convert(frame: av.VideoFrame) -> av.VideoFrame:
        image = screen.show(frame, timeline.pixel_aspect_at(frame.pts or 0))
        yuv = reformatter.reformat(
            av.VideoFrame.from_image(image),
            *_even(*image.size),
            "yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
            interpolation=PRECISE,
            threads=1,
        )
        yuv.color_trc, yuv.color_primaries = ColorTrc.BT709, ColorPrimaries.BT709
        return yuv

    return convert


def _even(width: int, height: int) -> tuple[int, int]:
    return width // 2 * 2 or 2, height // 2 * 2 or 2


def _describe(encoder: av.VideoCodecContext, frame: av.VideoFrame) -> None:
    encoder.width, encoder.height, encoder.pix_fmt = frame.width, frame.height, frame.format.name
    encoder.colorspace, encoder.color_range = frame.colorspace, frame.color_range
    encoder.color_trc, encoder.color_primaries = frame.color_trc, frame.color_primaries
