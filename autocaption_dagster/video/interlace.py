"""Whole pictures from pairs of fields."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain
from typing import NamedTuple

import av
from av.filter import Graph

# By FFmpeg's AVFieldOrder.
_PARITIES = {2: "tff", 3: "bff", 4: "tff", 5: "bff"}
# With these a stream that is called interlaced may hold progressive pictures, such as film.
_FLAG_EACH_PICTURE = ("h264", "hevc", "mpeg2video", "vc1")
_SMALLEST_SIDE = 8


class Window(NamedTuple):
    """A frame and its neighbours, which supply the missing lines wherever nothing moves."""

    before: av.VideoFrame | None
    frame: av.VideoFrame
    after: av.VideoFrame | None


def declared_parity(stream: av.VideoStream) -> str | None:
    """The field order in the container, for the codecs that may carry none of their own."""
    decoder = stream.codec_context
    return None if decoder.name in _FLAG_EACH_PICTURE else _PARITIES.get(decoder.field_order)


def windows(frames: Iterable[av.VideoFrame]) -> Iterator[Window]:
    before = frame = None
    for after in chain(frames, [None]):
        if frame is not None:
            yield Window(before, frame, after)
        before, frame = frame, after


def deinterlaced(window: Window, parity: str | None) -> av.VideoFrame:
    """The picture at the time of the frame's first field. A progressive frame is left alone."""
    frame = window.frame
    if not (frame.interlaced_frame or parity) or min(frame.width, frame.height) < _SMALLEST_SIDE:
        return frame
    order = parity if parity and not frame.interlaced_frame else "auto"
    graph = Graph()
    graph.threads = 1
    graph.link_nodes(
        graph.add_buffer(frame, time_base=Fraction(1)),
        graph.add("bwdif", mode="send_frame", parity=order),
        graph.add("buffersink"),
    ).configure()
    layout = frame.width, frame.height, frame.format.name
    alike = [f for f in window if f is not None and (f.width, f.height, f.format.name) == layout]
    for each in [*alike, None]:
        graph.vpush(each)
    if alike[0] is not frame:
        graph.vpull()
    whole = graph.vpull()
    whole.pts = frame.pts
    return whole
