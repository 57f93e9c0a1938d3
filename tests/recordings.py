"""Long files, from shots whose joins are known."""

from fractions import Fraction

import av
import cv2
import numpy as np
from footage import RATE, write

SIZE = 96, 64


def shot(seed, seconds):
    """A slow pan over a random landscape."""
    count, (width, height) = round(seconds * RATE), SIZE
    coarse = np.random.default_rng(seed).integers(0, 256, (8, 12 + count // 8 + 1, 3), np.uint8)
    wide = cv2.resize(coarse, None, fx=8, fy=8, interpolation=cv2.INTER_CUBIC)
    return np.stack([wide[:height, left : left + width] for left in range(count)])


def faded(one, other, seconds):
    count = round(seconds * RATE)
    shares = np.linspace(0, 1, count)[:, None, None, None]
    blend = one[-count:] * (1 - shares) + other[:count] * shares
    return np.concatenate([one[:-count], blend.astype(np.uint8), other[count:]])


def recording(path, *lengths, seed=100):
    path.parent.mkdir(exist_ok=True)
    shots = [shot(seed + number, seconds) for number, seconds in enumerate(lengths)]
    return write(path, np.concatenate(shots), options={"crf": "20"})


def with_sound(path, silent, rate=44_100):
    """A tone whose pitch tells the time: 300 Hz in the first second, and 100 Hz more in each."""
    with av.open(silent) as source, av.open(path, "w") as target:
        video = target.add_stream_from_template(source.streams.video[0])
        sound = target.add_stream("aac", rate, layout="mono")
        packets = [packet for packet in source.demux(video=0) if packet.size]
        for number, packet in enumerate(packets):
            times = (number * rate // RATE + np.arange(rate // RATE)) / rate
            tone = np.sin(2 * np.pi * (300 + 100 * (number // RATE)) * times) / 2
            frame = av.AudioFrame.from_ndarray(tone[None].astype(np.float32), "fltp", "mono")
            frame.sample_rate, frame.time_base = rate, Fraction(1, rate)
            frame.pts, packet.stream = number * rate // RATE, video
            target.mux([packet, *sound.encode(frame)])
        target.mux(sound.encode())
    return path


def seconds_heard(path):
    """Which of `with_sound`'s seconds is heard early and late in each second of a file."""
    with av.open(path) as container:
        rate = container.streams.audio[0].codec_context.sample_rate
        samples = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
    tenths = samples[: len(samples) // rate * rate].reshape(-1, 10, rate // 10)[:, [1, 8]]
    return ((np.abs(np.fft.rfft(tenths)).argmax(axis=-1) * 10 - 300) / 100).round().tolist()
