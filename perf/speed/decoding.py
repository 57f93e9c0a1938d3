"""`decode`: 32 frames from videos of three lengths, against decord."""

from itertools import cycle, islice
from pathlib import Path
from statistics import median

import av
from PIL import Image

from autocaption_dagster.video.video import Video
from perf.speed.bench import CLIPS, Bench, Result, timed

_SECONDS, _FRAMES, _REPEATS = (10, 60, 300), 32, 3
_RATE, _SIZE, _SHOWN = 25, (1280, 720), (592, 333)  # The last is about the `gpu` profile's pixels.


def decode(bench: Bench) -> Result:
    """Ours hashes the file too, and hands the frames over from its own process."""
    try:
        import decord
    except ImportError:
        raise SystemExit("`decode` needs decord, which is built only for x86") from None

    def ours(path: Path, video_id: str, repeat: int) -> None:
        # A pixel more each time, so that the last frames are not simply remembered.
        Video(video_id, path).frames(_FRAMES, _SHOWN[0] * _SHOWN[1] + repeat)

    def theirs(path: Path) -> None:
        reader = decord.VideoReader(str(path), width=_SHOWN[0], height=_SHOWN[1])
        numbers = [len(reader) * (2 * i + 1) // (2 * _FRAMES) for i in range(_FRAMES)]
        list(map(Image.fromarray, reader.get_batch(numbers).asnumpy()))

    bench.videos[0].frames(1)  # Starts the process.
    first, medians = _encode(bench.folder / "first.mp4"), []
    for seconds in _SECONDS:
        path = _repeat(first, seconds // _SECONDS[0], bench.folder / f"{seconds}.mp4")
        video_id = Video.from_file(path).id
        turns = [(timed(ours, path, video_id, i), timed(theirs, path)) for i in range(_REPEATS)]
        medians.append([median(side) for side in zip(*turns, strict=True)])
    each = [f"{s} s: {b / a:.2f}x" for s, (a, b) in zip(_SECONDS, medians, strict=True)]
    return Result(*map(sum, zip(*medians, strict=True)), f"720p H.264; {', '.join(each)}")


def _encode(path: Path) -> Path:
    """The bundled clips, one after another, with x264's usual keyframes and B-frames."""

    def pictures():
        for clip in cycle(CLIPS):
            with av.open(clip) as source:
                yield from source.decode(video=0)

    with av.open(path, "w") as target:
        stream = target.add_stream("libx264", _RATE, {"preset": "veryfast"})
        stream.codec_context.width, stream.codec_context.height = _SIZE
        for picture in islice(pictures(), _RATE * _SECONDS[0]):
            target.mux(
                stream.encode(av.VideoFrame.from_ndarray(picture.to_ndarray(format="rgb24")))
            )
        target.mux(stream.encode())
    return path


def _repeat(first: Path, times: int, path: Path) -> Path:
    with av.open(first) as template, av.open(path, "w") as target:
        stream = target.add_stream_from_template(template.streams.video[0])
        for turn in range(times):
            with av.open(first) as source:
                for packet in filter(lambda packet: packet.size, source.demux(video=0)):
                    shift = int(turn * _SECONDS[0] / packet.time_base)
                    packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                    packet.stream = stream
                    target.mux(packet)
    return path
