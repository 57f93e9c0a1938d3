"""Files as phones, cameras and editors write them, from pictures whose look is known."""

from fractions import Fraction

import av
import numpy as np

RATE = 10
PATCHES = [(200, 40, 40), (40, 170, 60), (50, 70, 200), (190, 150, 120)]
BT709, BT601, BT2020 = 1, 6, 9  # FFmpeg's numbers, for matrices and primaries alike.
_LUMA = {BT709: (0.2126, 0.0722), BT601: (0.299, 0.114), BT2020: (0.2627, 0.0593)}


def scene(count=40, size=(96, 64)):
    """A colour in each quarter, and a band across the middle whose grey counts the pictures."""
    width, height = size
    quarters = np.array(PATCHES, np.uint8).reshape(2, 2, 3)
    pictures = np.tile(quarters.repeat(height // 2, 0).repeat(width // 2, 1), (count, 1, 1, 1))
    for number, picture in enumerate(pictures):
        picture[height * 3 // 8 : height * 5 // 8] = 20 + 5 * number
    return pictures


def numbers(images):
    """Which of `scene`'s pictures these are."""
    centres = (image.getpixel((image.width // 2, image.height // 2)) for image in images)
    return [round((np.mean(centre) - 19.5) / 5) for centre in centres]


def distance(images, pictures):
    """The largest mean difference of a pair, in levels of 255."""
    pairs = zip(images, pictures, strict=True)
    return max(np.abs(np.asarray(a, float) - np.asarray(b, float)).mean() for a, b in pairs)


def yuv(signal, matrix=BT709, *, full=False, bits=8):
    """A 4:4:4 frame of an RGB signal from 0 to 1, by the standards' formulas."""
    red, blue = _LUMA[matrix]
    luma = signal @ [red, 1 - red - blue, blue]
    chroma = [(signal[..., 2] - luma) / (2 - 2 * blue), (signal[..., 0] - luma) / (2 - 2 * red)]
    unit, top = 2 ** (bits - 8), 2**bits - 1
    planes = [luma * top if full else (16 + 219 * luma) * unit]
    planes += [128 * unit + plane * (top if full else 224 * unit) for plane in chroma]
    frame = av.VideoFrame(*luma.shape[::-1], "yuv444p" if bits == 8 else "yuv444p10le")
    for plane, values in zip(frame.planes, planes, strict=True):
        rows = np.frombuffer(plane, np.uint8 if bits == 8 else "<u2").reshape(len(luma), -1)
        rows[:, : frame.width] = values.round().clip(0, top)
    frame.colorspace, frame.color_range = matrix, 2 if full else 1
    return frame


def write(path, pictures, codec="libx264", options=None, *, times=None, display=None, **fields):
    """`times` are in frames, `display` is a display matrix, and `fields` are the encoder's."""
    frames = [
        picture
        if isinstance(picture, av.VideoFrame)
        else av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), _layout(picture))
        for picture in pictures
    ]
    quality = {"crf": "10"} if codec.startswith("lib") else {"qmax": "2"}
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, RATE, {"g": "10"} | quality | (options or {}))
        stream.set_display_matrix(display)
        size = {"width": frames[0].width, "height": frames[0].height, "pix_fmt": "yuv420p"}
        for name, value in (size | fields).items():
            setattr(stream.codec_context, name, value)
        packets = []
        for time, frame in zip(times or range(len(frames)), frames, strict=True):
            frame.pts, frame.time_base = time, Fraction(1, RATE)
            packets += stream.encode(frame)
        for packet in packets + stream.encode():
            packet.duration = int(Fraction(1, RATE) / packet.time_base)
            container.mux(packet)
    return path


def _layout(picture):
    return "rgba" if picture.shape[-1] == 4 else "rgb24"


def join(path, *files):
    path.write_bytes(b"".join(file.read_bytes() for file in files))
    return path


def remux(path, *files, skip=0):
    """The files' packets one after another, less the first `skip`."""
    with av.open(files[0]) as template, av.open(path, "w") as target:
        stream, start = target.add_stream_from_template(template.streams.video[0]), 0
        for file in files:
            with av.open(file) as source:
                packets = [packet for packet in source.demux(video=0) if packet.size]
                for packet in packets[skip:]:
                    packet.pts, packet.dts = packet.pts + start, packet.dts + start
                    packet.stream = stream
                    target.mux(packet)
                start += int(Fraction(len(packets), RATE) / source.streams.video[0].time_base)
    return path
