import cv2
import numpy as np
import pytest
from PIL import Image

from autocaption_dagster.footage import candidates as search
from autocaption_dagster.footage import copies
from autocaption_dagster.footage.disjoint_sets import DisjointSets
from autocaption_dagster.footage.hashes import distance, hashes_of, orientations
from autocaption_dagster.footage.signature import Signature
from autocaption_dagster.footage.thumbnails import oriented
from autocaption_dagster.video.frames import Frames


def scene(seed, walker=None, count=16):
    """A still background, and a patch that crosses it on a path of its own."""
    coarse = np.random.default_rng(seed).integers(30, 220, (9, 16, 3), np.uint8)
    pictures = np.stack(count * [cv2.resize(coarse, (160, 90), interpolation=cv2.INTER_CUBIC)])
    if walker is not None:
        for number, picture in enumerate(pictures):
            picture[walker : walker + 30, 8 * number : 8 * number + 24] = 250
    return pictures


def signature(pictures, rate=4):
    images = [Image.fromarray(np.ascontiguousarray(picture, np.uint8)) for picture in pictures]
    times = [number / rate for number in range(len(images))]
    return Signature.of(Frames(images, times, len(images) / rate, size=images[0].size))


def sets_of(*signatures):
    named, sets = dict(zip("abcdefgh", signatures, strict=False)), DisjointSets([])
    copies.join_copies(sets, {}, {name: each.hashes for name, each in named.items()}, named.get)
    return len(set(map(sets.root, named)))


def with_banner(pictures):
    pictures = pictures.copy()
    pictures[:, -18:], pictures[:, -12:-6, 10:150:4] = 20, 255
    return pictures


EDITS = {
    "resized": lambda p: p[:, ::2, ::2],
    "trimmed": lambda p: p[5:14],
    "faster": lambda p: p[::2],
    "mirrored": lambda p: p[:, :, ::-1],
    "turned": lambda p: np.rot90(p, axes=(1, 2)),
    "letterboxed": lambda p: np.pad(p, [(0, 0), (25, 25), (0, 0), (0, 0)]),
    "pillarboxed": lambda p: np.pad(p, [(0, 0), (0, 0), (30, 30), (0, 0)], constant_values=255),
    "recoloured": lambda p: 255 * (p / 255) ** 1.6 * [1, 0.8, 0.6],
    "banner": with_banner,
    "zoomed": lambda p: p[:, 9:-9, 16:-16],
    "square": lambda p: p[:, :, 35:-35],
    "corner cut away and mirrored": lambda p: p[:, 9:, :15:-1],
    "black intro": lambda p: np.concatenate([0 * p[:5], p]),
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_an_edit_joins_a_video_to_its_original_and_to_no_other(edit):
    original, copy = signature(scene(1, 20)), signature(edit(scene(1, 20)))
    assert sets_of(original, copy) == sets_of(copy, original) == 1
    assert sets_of(original, copy, signature(edit(scene(2, 20)))) == 2


def test_a_still_scene_has_copies_too():
    assert sets_of(signature(scene(1)), signature(with_banner(scene(1, count=1)))) == 1


def test_other_events_before_one_camera_are_no_copies():
    assert sets_of(*(signature(scene(1, walker)) for walker in (None, 0, 55))) == 3


def test_a_copy_is_found_among_many_clips_that_share_its_empty_scene():
    def clip(number):
        pictures = scene(1, count=12)
        pictures[4:, 20:70, 40:120] = scene(100 + number, 20, 8)[:, 20:70, 40:120]
        return pictures

    hashes = [signature(clip(number)).hashes["bits"] for number in range(40)]
    hashes.append(signature(clip(37)[:, :, ::-1] * 0.8).hashes["bits"])
    assert dict(search.candidates(hashes, 40))[40][0] == 37


def test_a_trim_of_quick_movement_is_found_by_the_instants_that_both_sampled():
    flicker = np.stack([scene(1, count=1)[0] for _ in range(120)])
    for number, picture in enumerate(flicker):
        picture[25:65, 45:115] = scene(100 + number, count=1)[0, 25:65, 45:115]
    whole = signature(flicker[:60:3], rate=6)
    assert sets_of(whole, signature(flicker[12:60:4], rate=4.5)) == 1
    assert sets_of(whole, signature(flicker[60::4], rate=4.5)) == 2


def test_a_shared_opening_makes_no_copies():
    opened = (np.concatenate([scene(9, 20, 4), scene(seed, 20)]) for seed in (1, 2))
    assert sets_of(*map(signature, opened)) == 2


def test_blank_videos_are_copies_of_nothing():
    assert sets_of(signature(0 * scene(1)), signature(0 * scene(2))) == 2


def test_a_hash_is_turned_as_its_picture_would_be():
    thumbnails = signature(scene(1, count=1)).thumbnails
    turned = [hashes_of(oriented(thumbnails, way), 1)["bits"][:1] for way in range(8)]
    assert distance(orientations(turned[0]), np.stack(turned)).max() <= 2


@pytest.mark.parametrize("alike", [False, True])
def test_comparisons_grow_in_proportion_to_the_videos(monkeypatch, alike):
    compared = []
    monkeypatch.setattr(search, "distance", lambda a, b: compared.append(b.size) or distance(a, b))

    def work(count):
        compared.clear()
        bits = np.random.default_rng(0).integers(0, 256 if alike else 2**56, (count, 1, 2), "u8")
        bits[-1] = bits[0]
        found = dict(search.candidates(list(bits), 0))
        assert found[count - 1][0] == 0 and max(map(len, found.values())) <= 32
        return sum(compared)

    assert work(1000) == 10 * work(100)
