"""Whether a video has anything see-through, which a pixel format alone does not tell."""

from pathlib import Path

import av

from autocaption_dagster.video.container import decoded, decoder_of, open_video, packets
from autocaption_dagster.video.display import alpha_of

_MOST_PIXELS_SEARCHED = 10**8


def is_transparent(path: Path) -> bool:
    """A video that is too large to search through is taken to be."""
    levels, searched = set[object](), 0
    with open_video(path) as (container, stream):
        stamped = (packet for _, packet in packets(container, stream))
        for frame in decoded(decoder_of(stream, alpha=True), stamped, forgiving=True):
            levels.update(alpha_of(frame).getextrema())
            searched += frame.width * frame.height
            if len(levels) > 1 or searched > _MOST_PIXELS_SEARCHED:
                return True
    return bool(levels - {0, 255})  # Zero throughout is a channel that was never filled in.


def may_be_transparent(stream: av.VideoStream, has_alpha: bool) -> bool:
    if stream.codec_context.name == "gif":  # Its decoder paints white behind it already.
        return False
    return has_alpha or any(key.lower() == "alpha_mode" for key in stream.metadata)
