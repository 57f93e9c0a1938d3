import pytest
from hypothesis import given
from hypothesis import strategies as st

from autocaption_dagster.reflection.audit import audit
from autocaption_dagster.reflection.pairs import curriculum, pairs_of, select
from autocaption_dagster.rows import TrajectoryRound
from autocaption_dagster.settings.training import TrainingSettings
from autocaption_dagster.training.curriculum import rehearsals
from support import column


def trajectory(scores, captions="abcde", dimension="short"):
    return [
        TrajectoryRound(
            "v",
            dimension,
            step,
            "reflect" if step == 4 else "refine",
            None,
            f"prompt {step}",
            caption,
            False,
            score,
            None,
            None,
            False,
        )
        for step, (score, caption) in enumerate(zip(scores, captions, strict=False))
    ]


def test_the_best_caption_is_set_against_the_worst_under_the_first_prompt():
    pair = select(trajectory([40, 70, None, 10, 50]), 90)
    assert (pair.chosen, pair.rejected, pair.gap, pair.prompt) == ("b", "d", 60, "prompt 0")


@pytest.mark.parametrize(
    ("scores", "captions", "reason"),
    [
        ([90], "a", "passed at the first step"),
        ([None, 50, None], "abc", "fewer than two whole captions"),
        ([50, 50], "aa", "identical captions"),
        ([50, 50], "ab", "no gap between scores"),
    ],
)
def test_a_trajectory_that_teaches_nothing_is_dropped_with_its_reason(scores, captions, reason):
    assert select(trajectory(scores, captions), 90) == reason


@given(
    st.lists(st.lists(st.none() | st.integers(0, 100), min_size=1, max_size=5), max_size=6),
    st.randoms(),
)
def test_every_trajectory_is_a_pair_or_a_drop_whatever_the_order_of_rows(all_scores, random):
    rounds = [
        r for n, scores in enumerate(all_scores) for r in trajectory(scores, dimension=str(n))
    ]
    output = pairs_of(rounds, 90)
    assert len(output.rows) + sum(output.drops.values()) == len(all_scores)
    gaps = [pair.gap for pair in curriculum(output.rows)]
    assert gaps == sorted(gaps, reverse=True) and all(gap > 0 for gap in gaps)
    random.shuffle(rounds)
    assert curriculum(pairs_of(rounds, 90).rows) == curriculum(output.rows)


def test_the_audit_counts_length_reflection_and_copying():
    copying = select(trajectory([10, 40], ["A cat.", "The prompt says little here."]), 90)
    reflecting = select(trajectory([50, 60, 70, 30, 40]), 90)
    assert audit([copying, reflecting]) == {
        **{"least gap": 30, "median gap": 35, "widest gap": 40},
        "chosen is longer": 0.5,
        "reflection fired": 0.5,
        "chosen is written up": 0,
        "chosen is copied from its prompt": (1 / 4 + 0) / 2,
    }


def test_no_test_video_reaches_a_trajectory_or_a_pair(run):
    pipeline = run()
    splits = "SELECT DISTINCT split FROM {} JOIN video_index USING (video_id)"
    assert sorted(column(pipeline, splits.format("(SELECT video_id FROM benchmark)"))) == [
        "test",
        "train",
    ]
    assert column(pipeline, splits.format("reflection_trajectories")) == ["train"]
    assert column(pipeline, splits.format("preference_pairs")) == ["train"]


def test_a_pair_needs_a_clear_winner_in_its_prompts_language():
    assert select(trajectory([40, 60]), 90, least_gap=25) == "no clear winner"
    rounds = trajectory([10, 80], ["Ein Hund läuft.", "A dog runs on the grass."])
    rounds[0].prompt = "Beschreibe das Video in drei Sätzen."
    assert select(rounds, 90) == "the best caption is not in the prompt's language"


def test_a_mended_caption_is_set_against_the_one_that_it_mends():
    rounds = trajectory([40, 10, 80, 60])
    rounds[-1].written_up = True
    pair = select(rounds, 90)
    assert (pair.chosen, pair.rejected, pair.written_up) == ("d", "a", True)
    rounds[-1].score = 30
    assert select(rounds, 90) == "no gap between scores"
    rounds[-1].score = rounds[-1].caption = None
    assert select(rounds, 90) == "nothing sound to mend"


def test_a_pair_carries_the_sound_captions_of_the_dimensions_that_gave_none():
    mended = trajectory([60, 62], "fg", "background")
    mended[-1].written_up = True
    rounds = trajectory([10, 70], "ab", "camera") + trajectory([95], "c", "short") + mended
    [pair] = pairs_of(rounds + trajectory([50, 55], "de", "detailed"), 90, least_gap=15).rows
    assert [each["caption"] for each in pair.sound] == ["g", "c"]
    assert not rehearsals([pair], TrainingSettings())
    assert rehearsals([pair, pair], TrainingSettings(likelihood_weight=1)) == [
        ("v", "prompt 0", caption, None) for caption in "cg"
    ]
