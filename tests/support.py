"""Small real videos, scripted stand-ins for the models, and a SmolVLM with tiny random weights."""

import json
import re
import time
import zlib
from fractions import Fraction
from random import Random

import av
import numpy as np
from PIL import Image

from autocaption_dagster.models.interface import Answer, Reply
from autocaption_dagster.settings.layers import resolve

KEY = "sk-test-0123456789"
PAID = {"backend": "openai", "input_price": 1000.0, "output_price": 1000.0, "frame_tokens": 10}
FALSE = {"cat", "purple", "flying", "boat", "snow"}
LITTLE = {"there", "is", "are", "a", "the"}
SENTENCES = [
    "A brown dog is running on green grass.",
    "There is a tall tree.",
    "There are tall trees.",
    "A purple cat is flying.",
    "The dog is holding a red ball.",
    "The dog is holding a ball near a fence.",
    "The camera stays still.",
    "The shot is a close-up.",
    "The scene takes place in a park.",
    "There is a boat near a tree.",
    "The dog is cute.",
    "The grass is green.",
    "There is snow.",
]


def write_video(path, shade=0, *, times=None, size=(64, 48), codec="libx264", **stream_options):
    """Pictures start at `times` (ms). Red rises with time, and the corner is blue.

    Any `shade` but 0 seeds faint blotches of green, so that no two are copies of each other. They
    are new in each picture, and so give a measurement of the camera nothing to follow.
    """
    times = times or range(0, 2000, 100)
    random = np.random.default_rng(shade)
    path.parent.mkdir(parents=True, exist_ok=True)
    options = {"movflags": "faststart"} if path.suffix == ".mp4" else {}
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, 10, {"g": "6"})
        stream.codec_context.width, stream.codec_context.height = size
        stream.codec_context.time_base = Fraction(1, 1000)
        stream.codec_context.sample_aspect_ratio = stream_options.get("pixel_aspect", Fraction(1))
        if rotation := stream_options.get("rotation"):
            stream.set_display_rotation(rotation)
        packets = []
        for start in times:
            pixels = np.zeros((size[1], size[0], 3), np.uint8)
            pixels[..., 0] = (start - times[0]) // 10
            if shade:
                blotches = Image.fromarray(random.integers(0, 48, (15, 20), np.uint8))
                pixels[..., 1] = blotches.resize(size)
            pixels[:12, :12] = 0, 0, 255
            frame = av.VideoFrame.from_ndarray(pixels)
            frame.pts, frame.time_base = start, Fraction(1, 1000)
            packets += stream.encode(frame)
        for packet in packets + stream.encode():
            packet.duration = int(Fraction(1, 10) / packet.time_base)
            container.mux(packet)
    return path


def words(text):
    return re.findall(r"[a-z]+", text.lower())


def margin_of(question):
    return -5.0 if FALSE & set(words(question)) else 3 + len(question) / 100


class Scripted:
    """Plays every model. Replies follow from the request's seed, and verdicts from the words."""

    def __init__(self):
        self.calls = []  # (method, video id, request)
        self.before_call = lambda video: None

    async def generate(self, video, requests):
        self.before_call(video)
        self.calls += [("generate", video and video.id, request) for request in requests]
        return [Reply(self._text(request), False, 10, 5) for request in requests]

    async def answer(self, video, questions):
        self.before_call(video)
        self.calls += [("answer", video.id, question) for question in questions]
        return [Answer(m > 0, m, 10) for m in map(margin_of, questions)]

    async def entails(self, pairs):
        self.calls += [("entails", None, pair) for pair in pairs]
        return [set(words(claim)) - LITTLE <= set(words(premise)) for premise, claim in pairs]

    def embed(self, texts):
        vectors = np.zeros((len(texts), 256))
        for row, text in zip(vectors, texts, strict=True):
            for word in words(text):
                row[zlib.crc32(word.rstrip("s").encode()) % 256] += 0.4 if word in LITTLE else 1
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def videos_seen(self):
        return {video for _, video, _ in self.calls if video}

    def _text(self, request):
        random = Random(request.seed)
        return " ".join(random.sample(SENTENCES, 1 if request.one_sentence else 3))


def column(pipeline, sql):
    return [value for (value,) in pipeline.query(sql).values()]


def contents(pipeline, tables):
    return {table: list(pipeline.query(f"FROM {table} ORDER BY ALL").rows()) for table in tables}


def wait_until(condition, patience_s=240):
    deadline = time.monotonic() + patience_s
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.3)
    return found


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def fail_first(server, *faults):
    waiting = list(faults)
    server.fault = lambda _: waiting.pop(0) if waiting else None


def on_server(server, profile="paper", **model_settings):
    """Settings that move all of a profile's models to the scripted server."""
    moved = {"backend": "vllm", "url": server.url, "frames": 2} | model_settings
    models = dict.fromkeys(resolve({"profile": profile}).models, moved)
    return {"profile": profile, "models": models, "test_share": 0.3, "batch_size": 3}
