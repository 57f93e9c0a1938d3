from collections import defaultdict

from hypothesis import given
from hypothesis import strategies as st

from autocaption_dagster.hashing import digest
from autocaption_dagster.pipeline.index import first_rows
from autocaption_dagster.pipeline.split import with_splits

groups = st.sampled_from([None, None, None, *"uvw"])
# A video's group, and the earlier videos that it is a copy of.
waves = st.lists(st.lists(st.tuples(groups, st.sets(st.integers(0, 30), max_size=2)), min_size=1))


def merged(sets, members):
    touched = [each for each in sets if each & members]
    return [each for each in sets if each not in touched] + [members.union(*touched)]


@given(waves, st.floats(0, 1))
def test_no_video_moves_and_none_that_is_scored_has_family_in_train(waves, share):
    grouped, copy_sets, families, known = {}, [], [], {}
    for wave in waves:
        for group, originals in wave:
            grouped[video := digest(len(grouped))] = group
            same = {video, *(digest(n) for n in originals if n < len(grouped))}
            copy_sets = merged(copy_sets, same)
            families = merged(families, same | {v for v, g in grouped.items() if g and g == group})
        names = {video: min(each) for each in copy_sets for video in each}
        rows = [
            {"video_id": v, "path": v, "group": g, "copy_set": names[v], "listed_split": None}
            for v, g in grouped.items()
        ]
        placed = first_rows(with_splits(rows, known, share))

        assert all(placed[video]["split"] == row["split"] for video, row in known.items())
        found = defaultdict(set)
        for video, row in placed.items():
            found[row["family"]].add(video)
        assert sorted(map(sorted, found.values())) == sorted(map(sorted, families))
        for family in families:
            before = {known[video]["split"] for video in family & known.keys()}
            sides = {placed[video]["split"] for video in family}
            assert sides == before if before else len(sides) == 1
            for row in (placed[video] for video in family):
                assert row["leaked"] == (len(sides) == 2 and row["split"] == "test")
        group_sides = {(row["group"], row["split"]) for row in rows if row["group"]}
        assert len(group_sides) == len(dict(group_sides))
        known = placed


def test_a_list_may_put_copies_on_both_sides_but_the_test_one_is_not_scored():
    rows = [
        {"video_id": digest(n), "group": None, "copy_set": digest(0), "listed_split": side}
        for n, side in enumerate(["train", "test", None])
    ]
    placed = [(row["split"], row["leaked"]) for row in with_splits(rows, {}, 1)]
    assert placed == [("train", False), ("test", True), ("train", False)]
