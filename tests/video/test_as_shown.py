"""Frames, and the clips that `cut` makes, are what a player shows."""

import shutil
from fractions import Fraction
from importlib.util import find_spec

import av
import numpy as np
import pytest
from footage import BT601, BT709, BT2020, RATE, distance, join, numbers, remux, scene, write, yuv
from PIL import Image

from autocaption_dagster.video.cut import cut
from autocaption_dagster.video.decode import sample_frames
from autocaption_dagster.video.video import Video
from support import column

PQ, HLG = 16, 18
# From BT.709's linear RGB to BT.2020's, as in BT.2087.
WIDEN = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]])
NO_SCENE_CUTS = {"x264-params": "scenecut=0:b-adapt=0"}


def clips_of(path, longest_s=1.5):
    (out := path.with_name("clips")).mkdir(exist_ok=True)
    return [out / row["path"] for row in cut(Video.from_file(path), out, 0.5, longest_s)]


def every_picture(path):
    return sample_frames(path, round(sample_frames(path, 1).duration_s * RATE)).images


def assert_shows(path, pictures, corrections, tolerance=4):
    """By either reader, for any number of frames, and after cutting."""
    for reader in ["pyav", "decord"] if find_spec("decord") else ["pyav"]:
        for count in (1, 4, len(pictures)):
            frames = sample_frames(path, count, reader=reader)
            expected = [pictures[round(time * RATE)] for time in frames.times]
            assert frames.duration_s == pytest.approx(len(pictures) / RATE)
            assert distance(frames.images, expected) < tolerance
    clips = clips_of(path)
    assert len(clips) > 1
    images = [image for clip in clips for image in every_picture(clip)]
    assert distance(images, pictures) < tolerance + 1
    assert {sample_frames(path, count).corrections for count in (1, 5)} == {corrections}


def assert_plays(path, expected, corrections):
    """It shows just these of `scene`'s pictures, in this order."""
    assert_shows(path, scene()[list(expected)], corrections, 5)
    assert numbers(every_picture(path)) == list(expected)


@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize(("across", "down"), [(1, 1), (-1, 1), (1, -1), (-1, -1)])
def test_each_of_the_eight_orientations_is_applied(tmp_path, swapped, across, down):
    a, b, c, d = (0, down, across, 0) if swapped else (across, 0, 0, down)
    matrix = [a << 16, b << 16, 0, c << 16, d << 16, 0, 0, 0, 1 << 30]
    path = write(tmp_path / "a.mp4", scene(20), display=matrix)
    shown = (scene(20).swapaxes(1, 2) if swapped else scene(20))[:, ::down, ::across]
    assert_shows(path, shown, ("mirrored",) if a * d < b * c else ())


def test_a_display_matrix_of_zeros_is_ignored(tmp_path):
    assert_shows(write(tmp_path / "a.mp4", scene(20), display=[0] * 8 + [1 << 30]), scene(20), ())


@pytest.mark.parametrize("matrix", [BT601, BT709, BT2020])
@pytest.mark.parametrize(("full", "bits"), [(False, 8), (True, 8), (False, 10), (True, 10)])
def test_colours_hold_for_any_matrix_range_and_depth(tmp_path, matrix, full, bits):
    frames = [yuv(picture / 255, matrix, full=full, bits=bits) for picture in scene(20)]
    tags = {"colorspace": matrix, "color_range": frames[0].color_range}
    path = write(tmp_path / "a.mp4", frames, pix_fmt=frames[0].format.name, **tags)
    assert_shows(path, scene(20), (), 2)
    with av.open(clips_of(path)[0]) as clip:
        assert {name: getattr(clip.streams.video[0].codec_context, name) for name in tags} == tags


def write_wide(path, light, transfer):
    """`light` is linear BT.709 RGB, in which 1 is a white sheet of paper."""
    wide = light @ WIDEN.T
    if transfer == PQ:
        power = (wide * 203 / 10_000) ** (2610 / 16384)
        signal = ((3424 + 2413 * 32 * power) / (4096 + 2392 * 32 * power)) ** (2523 / 32)
    elif transfer == HLG:
        shown = wide * 203 / 1000
        seen = shown * (shown @ [0.2627, 0.678, 0.0593])[..., None] ** (1 / 1.2 - 1)
        upper = 0.17883277 * np.log(np.maximum(12 * seen - 0.28466892, 1e-6)) + 0.55991073
        signal = np.where(seen <= 1 / 12, np.sqrt(3 * seen), upper)
    else:
        signal = wide ** (1 / 2.4)
    frames = [yuv(picture, BT2020, bits=10) for picture in signal]
    tags = {"colorspace": BT2020, "color_primaries": BT2020, "color_trc": transfer}
    return write(path, frames, pix_fmt="yuv420p10le", color_range=1, **tags)


@pytest.mark.parametrize(
    ("transfer", "correction"), [(HLG, "tone-mapped"), (PQ, "tone-mapped"), (BT709, "wide gamut")]
)
def test_hdr_and_wide_gamuts_get_their_true_colours(tmp_path, transfer, correction):
    path = write_wide(tmp_path / "a.mov", (scene(20) / 255) ** 2.4, transfer)
    assert_shows(path, scene(20), (correction,))


@pytest.mark.parametrize("transfer", [HLG, PQ])
def test_highlights_brighter_than_white_stay_apart(tmp_path, transfer):
    light = np.ones((1, 32, 128, 3)) * np.repeat([0.18, 1, 2, 4], 32)[:, None]
    [image] = sample_frames(write_wide(tmp_path / "a.mp4", light, transfer), 1).images
    grey, white, brighter, brightest = np.asarray(image, int)[16, 16::32, 1]
    assert grey == pytest.approx(255 * 0.18 ** (1 / 2.4), abs=3)
    assert 220 < white < brighter - 5 < brightest - 10


def test_a_colour_tag_that_ffmpeg_cannot_convert_is_no_fault(tmp_path):
    frames = [yuv(picture / 255) for picture in scene(20)]
    path = write(tmp_path / "a.mp4", frames, pix_fmt="yuv444p", colorspace=11)
    assert_shows(path, scene(20), ("unknown colours",))


def with_alpha(pictures, alpha):
    return np.concatenate([pictures, np.broadcast_to(alpha, (*pictures.shape[:3], 1))], -1)


@pytest.mark.parametrize(
    ("name", "codec", "layout"),
    [
        ("a.mov", "prores_ks", "yuva444p10le"),
        ("a.mov", "png", "rgba"),
        ("a.mov", "qtrle", "argb"),
        ("a.mkv", "ffv1", "yuva420p"),
        ("a.webm", "libvpx-vp9", "yuva420p"),
        ("a.webm", "libvpx", "yuva420p"),
    ],
)
def test_transparency_is_shown_over_white_though_it_begins_late(tmp_path, name, codec, layout):
    alpha = np.full((20, 64, 96, 1), 255, np.uint8)
    alpha[3:, :, :32], alpha[3:, :, 64:] = 0, 128
    options = {"auto-alt-ref": "0", "b": "1M"} if "vpx" in codec else {}
    path = write(tmp_path / name, with_alpha(scene(20), alpha), codec, options, pix_fmt=layout)
    assert_shows(path, 255 + (scene(20) - 255.0) * alpha / 255, ("transparency",))


def test_webm_alpha_is_decoded_from_its_own_keyframes(tmp_path):
    pictures = with_alpha(scene(20), np.arange(96, dtype=np.uint8)[:, None] * 2)
    options = {"auto-alt-ref": "0", "b": "1M", "g": "100"}
    pictures[..., :3] = np.random.default_rng(0).integers(0, 255, (2, 64, 96, 3)).repeat(10, 0)
    path = write(tmp_path / "a.webm", pictures, "libvpx", options, pix_fmt="yuva420p")
    assert sample_frames(path, 2).images[1] == every_picture(path)[15]
    assert min(every_picture(path)[15].getpixel((0, 9))) > 245


def test_a_transparent_gif_is_shown_over_white(tmp_path):
    alpha = np.where(np.arange(96) < 32, 0, 255).astype(np.uint8)[:, None]
    first, *others = map(Image.fromarray, with_alpha(scene(20), alpha))
    first.save(tmp_path / "a.gif", save_all=True, append_images=others, duration=100, disposal=2)
    assert_shows(tmp_path / "a.gif", np.where(alpha, scene(20), 255), ())


@pytest.mark.parametrize("level", [0, 255])
def test_an_unused_alpha_channel_changes_nothing(tmp_path, level):
    path = write(tmp_path / "a.mov", with_alpha(scene(20), np.uint8(level)), "png", pix_fmt="rgba")
    assert_shows(path, scene(20), ())


STREAMS = [("ts", "libx264"), ("ts", "libx265"), ("ts", "mpeg2video"), ("mpg", "mpeg2video")]
WRAP = 2**33 * RATE // 90_000


def recording(path, codec, pictures, times, **fields):
    options = {"libx264": NO_SCENE_CUTS, "libx265": {"x265-params": "log-level=none"}}
    return write(path, pictures, codec, options.get(codec, {"bf": "2"}), times=times, **fields)


@pytest.mark.parametrize(("suffix", "codec"), STREAMS)
@pytest.mark.parametrize("starts", [(10, 10, 10), (10, 50_000, 20), (90_000, 3000, 3300)])
def test_joined_recordings_play_one_after_another(tmp_path, suffix, codec, starts):
    parts = [
        recording(tmp_path / f"{i}.{suffix}", codec, scene()[12 * i :][:12], range(at, at + 12))
        for i, at in enumerate(starts)
    ]
    assert_plays(join(tmp_path / f"a.{suffix}", *parts), range(36), ("clock jumps",))


@pytest.mark.parametrize(("suffix", "codec"), STREAMS)
def test_a_leap_of_the_clock_between_keyframes_adds_no_length(tmp_path, suffix, codec):
    times = [*range(10, 24), *range(9000, 9016)]
    path = recording(tmp_path / f"a.{suffix}", codec, scene(30), times)
    assert sample_frames(path, 1, longest_s=180).duration_s == pytest.approx(3)
    assert_plays(path, range(30), ("clock jumps",))


@pytest.mark.parametrize("jump_s", [-500, 500])
def test_a_jump_amid_reordered_pictures_keeps_their_order(tmp_path, jump_s):
    whole = recording(tmp_path / "whole.ts", "libx264", scene(30), range(9000, 9030))
    with av.open(whole) as source:
        packets = [packet for packet in source.demux(video=0) if packet.size]
        for name, own, shift in [
            ("1.ts", packets[:12], 0),
            ("2.ts", packets[12:], jump_s * 90_000),
        ]:
            with av.open(tmp_path / name, "w") as target:
                stream = target.add_stream_from_template(source.streams.video[0])
                for packet in own:
                    packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                    packet.stream = stream
                    target.mux(packet)
    path = join(tmp_path / "a.ts", tmp_path / "1.ts", tmp_path / "2.ts")
    assert_plays(path, range(30), ("clock jumps",))


@pytest.mark.parametrize(("suffix", "codec"), STREAMS)
def test_a_clock_that_wraps_around_runs_on(tmp_path, suffix, codec):
    path = recording(tmp_path / f"a.{suffix}", codec, scene(30), range(WRAP - 20, WRAP + 10))
    assert_plays(path, range(30), ())


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_long_still_keeps_its_length_in_the_video_and_its_clips(tmp_path, name):
    path = write(tmp_path / name, scene(20), times=[*range(10), *range(590, 600)], max_b_frames=0)
    frames = sample_frames(path, 4)
    assert (frames.duration_s, numbers(frames.images)) == (pytest.approx(60), [9] * 4)
    clips = [sample_frames(clip, 1) for clip in clips_of(path, 20)]
    assert sum(clip.duration_s for clip in clips) == pytest.approx(60)
    assert [numbers(clip.images) for clip in clips] == [[9]] * 3


def test_a_slide_show_in_a_transport_stream_has_no_jumps(tmp_path):
    path = write(tmp_path / "a.ts", scene(5), times=range(0, 750, 150), max_b_frames=0)
    assert numbers(sample_frames(path, 4).images) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("codec", "options"),
    [
        ("libx264", NO_SCENE_CUTS),
        ("libx264", {"x264-params": "scenecut=0:b-adapt=0:open-gop=1:repeat-headers=1"}),
        ("libx265", {"x265-params": "log-level=none:scenecut=0:b-adapt=0"}),
        ("mpeg2video", {"bf": "2", "sc_threshold": "1000000"}),
    ],
)
def test_a_capture_that_starts_between_keyframes_starts_at_the_next(tmp_path, codec, options):
    whole = write(tmp_path / "whole.ts", scene(), codec, options)
    with av.open(whole) as source:
        packets = [packet for packet in source.demux(video=0) if packet.size]
        second = [packet for packet in packets if packet.is_keyframe][1]
        first = round((second.pts - packets[0].pts) * second.time_base * RATE)
    (path := tmp_path / "a.ts").write_bytes(whole.read_bytes()[packets[3].pos + 50 :])
    assert_plays(path, range(first, 40), ("late start",))


REFRESH = {"x264-params": "intra-refresh=1:scenecut=0"}


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_recovery_points_in_place_of_keyframes_give_whole_pictures(tmp_path, name):
    path = write(tmp_path / name, scene(), options=REFRESH)
    assert_plays(path, range(40), ("recovery points",))


def test_a_capture_with_only_recovery_points_starts_once_it_has_recovered(tmp_path):
    whole = write(tmp_path / "whole.ts", scene(), options=REFRESH, max_b_frames=0)
    path = remux(tmp_path / "a.ts", whole, skip=3)
    first = numbers(every_picture(path))[0]
    assert 10 <= first <= 20
    assert_plays(path, range(first, 40), ("late start", "recovery points"))


def pillarboxed(count):
    """96 by 64, and then half as wide."""
    shown = scene(2 * count)
    shown[count:] = 0
    shown[count:, :, 24:72] = scene(2 * count, (48, 64))[count:]
    return shown


@pytest.mark.parametrize(
    ("size", "aspect"), [((48, 64), 1), ((96, 128), 1), ((96, 64), Fraction(1, 2))]
)
def test_pictures_of_another_shape_are_fitted_and_not_stretched(tmp_path, size, aspect):
    first = write(tmp_path / "1.ts", scene(10), times=range(10, 20))
    later = scene(20, size)[10:]
    second = write(tmp_path / "2.ts", later, times=range(20, 30), sample_aspect_ratio=aspect)
    assert_shows(join(tmp_path / "a.ts", first, second), pillarboxed(10), ("size changes",))


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mp4", "libx264", {"x264-params": "repeat-headers=1"}),
        ("a.webm", "libvpx-vp9", {}),
        ("a.mov", "png", {}),
    ],
)
def test_a_change_of_shape_is_found_in_other_containers(tmp_path, name, codec, options):
    layout = "rgb24" if codec == "png" else "yuv420p"
    parts = [
        write(tmp_path / f"{i}{name}", pictures, codec, options, pix_fmt=layout)
        for i, pictures in enumerate([scene(10), scene(20, (48, 64))[10:]])
    ]
    assert_shows(remux(tmp_path / name, *parts), pillarboxed(10), ("size changes",))


@pytest.mark.parametrize("first", [0, 1], ids=["top first", "bottom first"])
@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp4", "libx264"), ("a.ts", "mpeg2video"), ("a.mkv", "ffv1")]
)
def test_interlaced_video_shows_its_first_field_without_combing(tmp_path, first, name, codec):
    fields = np.zeros((40, 64, 192, 3), np.uint8)
    for number, field in enumerate(fields):
        field[:, number * 16 % 176 :][:, :16] = 230
    woven = fields[1::2].copy()
    woven[:, first::2] = fields[::2, first::2]
    graph = av.filter.Graph()
    source = graph.add_buffer(width=192, height=64, format="rgb24", time_base=Fraction(1, RATE))
    mark = graph.add("setfield", ["tff", "bff"][first])
    graph.link_nodes(source, mark, graph.add("buffersink")).configure()
    frames = [graph.vpush(av.VideoFrame.from_ndarray(each)) or graph.vpull() for each in woven]
    options = {"flags": "+ildct+ilme"} if codec != "ffv1" else {}
    path = write(tmp_path / name, frames, codec, options, pix_fmt="yuv422p", field_order=2 + first)
    assert distance(woven, fields[::2]) > 15
    assert_shows(path, fields[::2], ("deinterlaced",))


@pytest.mark.parametrize("count", [1, 20])
def test_deinterlacing_keeps_the_fine_lines_of_a_still_picture(tmp_path, count):
    picture = np.zeros((64, 96, 3), np.uint8)
    picture[:, :48], picture[31] = 200, 120
    path = write(tmp_path / "a.mkv", [picture] * 20, "ffv1", pix_fmt="yuv422p", field_order=2)
    line = np.asarray(sample_frames(path, count).images[-1], int)[31]
    assert np.abs(line - 120).max() < 5


def test_replies_about_a_videos_uncorrected_frames_are_not_replayed(
    run, videos, scripted, monkeypatch
):
    mirror = [-1 << 16, 0, 0, 0, 1 << 16, 0, 0, 0, 1 << 30]
    selfie = Video.from_file(write(videos / "selfie.mp4", scene(), display=mirror))
    with monkeypatch.context() as uncorrected:
        uncorrected.setattr(Video, "cache_key", property(lambda video: video.id))
        shutil.rmtree(run("mcts_trees").store.root)
    run("mcts_trees")
    assert scripted.videos_seen() == {selfie.id}


def test_raw_videos_lists_the_corrections(run, videos):
    mirror = [-1 << 16, 0, 0, 0, 1 << 16, 0, 0, 0, 1 << 30]
    write(videos / "selfie.mp4", scene(), options=REFRESH, display=mirror)
    sql = "SELECT corrections FROM raw_videos ORDER BY path"
    assert column(run("raw_videos"), sql) == [None] * 4 + ["mirrored,recovery points"]
