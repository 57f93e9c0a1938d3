"""A thumbnail of every picture of a long file, a section at a time, in the decoder's process."""

from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.video.reformatter import Colorspace, Interpolation, VideoReformatter
from numpy.typing import NDArray
from PIL import Image

from autocaption_dagster.video.container import file_faults
from autocaption_dagster.video.decode import every_frame
from autocaption_dagster.video.frames import Span
from autocaption_dagster.video.limits import check_hours
from autocaption_dagster.video.timeline_cache import whole_timeline

WIDTH, HEIGHT = 32, 18
_SAMPLES = 8  # A pixel is the mean of so many along each side, which is quicker than that of all.
SECTION_PICTURES = 500


class Thumbnails(NamedTuple):
    times: NDArray[np.float64]  # From the file's first picture.
    pictures: NDArray[np.uint8]  # Brightness, and beside it two planes of colour at half the size.


class Section(NamedTuple):
    span: Span
    pictures: int


def sections(path: Path, kept: Path) -> list[Section]:
    """They cover the file, and each begins at a keyframe, so that no picture is decoded twice."""
    timeline = whole_timeline(path, kept)
    check_hours(timeline.duration_s)
    places = np.searchsorted(timeline.pictures[:, 0], timeline.keyframes[:, 0])
    starts, count = [0], len(timeline.pictures)
    for place in places[places < count]:
        if place - starts[-1] >= SECTION_PICTURES:
            starts.append(int(place))
    edges = [timeline.seconds(timeline.picture(place)[0]) for place in starts]
    spans = map(Span, edges, [*edges[1:], timeline.duration_s], strict=True)
    return list(map(Section, spans, np.diff([*starts, count]).tolist(), strict=True))


def thumbnails(path: Path, kept: Path, span: Span) -> Thumbnails:
    whole = whole_timeline(path, kept)
    times, pictures, reformatter = [], [], VideoReformatter()
    with file_faults():
        for frame in every_frame(path, whole.within(span), rough=True):
            times.append(whole.seconds(frame.pts or 0))
            pictures.append(_thumbnail(frame, reformatter))
    # In AVI, pictures come out in order but their timestamps do not.
    return Thumbnails(
        np.sort(times), np.array(pictures, np.uint8).reshape(-1, HEIGHT, WIDTH * 3 // 2)
    )


def _thumbnail(frame: av.VideoFrame, reformatter: VideoReformatter) -> NDArray[np.uint8]:
    width, height = WIDTH * _SAMPLES, HEIGHT * _SAMPLES
    planes = reformatter.reformat(
        frame,
        width,
        height,
        "yuv420p",
        src_colorspace=Colorspace.ITU709,  # Any will do, and the scaler refuses some.
        dst_colorspace=Colorspace.ITU709,
        interpolation=Interpolation.POINT,
        threads=1,
    ).to_ndarray()
    both = np.hstack([planes[:height], planes[height:].reshape(height, width // 2)])
    return np.asarray(Image.fromarray(both).reduce(_SAMPLES))
