"""A family is on one side of the split, and neither an edit nor a newcomer moves a video across."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from autocaption_dagster.errors import UserError, some_of
from autocaption_dagster.footage.disjoint_sets import DisjointSets
from autocaption_dagster.hashing import digest
from autocaption_dagster.store.tables import Row


def split_of(video_id: str, test_share: float) -> str:
    return "test" if int(video_id[:8], 16) < test_share * 16**8 else "train"


def with_splits(
    rows: list[Row], known: Mapping[str, Row], test_share: float, *, near_copies: bool = True
) -> list[Row]:
    """Gives each row its `split`, `family` and `leaked`.

    A list file's `split` decides; else the side that the family has; else a group's hash, or an id.
    """
    moved = []
    for linked in _joined(rows, "group", "file_id", "copy_set"):
        groups = _joined(linked, "group", "file_id")
        # Copies explain a side even with `near_copies` off, since it may once have been on.
        explained = {*_hashed(linked, test_share), *(row["listed_split"] for row in linked)}
        for group in groups:
            held = [known[row["video_id"]] for row in group if row["video_id"] in known]
            side = _asked(group) or next(
                (r["split"] for r in held if r["split"] in explained), None
            )
            moved += [row for row in held if row["split"] != side]
            for row in group:
                row["split"] = side
        for family in [linked] if near_copies else groups:
            _place(family, test_share, near_copies)
    if moved:
        listed = any(row["group"] or row["listed_split"] for row in (*rows, *known.values()))
        edit = f"test_share = {test_share}" + listed * ", or the list's `group` or `split`,"
        raise UserError(
            f"{edit} would move {_names(moved)} between train and test; "
            "set it back, or use another --home"
        )
    return rows


def _place(family: list[Row], test_share: float, near_copies: bool) -> None:
    """A family on both sides is of use only in `train`, so that is where its newcomers go."""
    sides = {row["split"] for row in family} - {None} or {next(_hashed(family, test_share))}
    groups = [row["group"] for row in family if row["group"]]
    files = [row["file_id"] for row in family if row.get("file_id")]
    name = min(
        groups or files or [(near_copies and r.get("copy_set")) or r["video_id"] for r in family]
    )
    for row in family:
        row["split"] = row["split"] or ("train" if "train" in sides else "test")
        row["family"], row["leaked"] = name, row["split"] == "test" and "train" in sides


def _asked(group: list[Row]) -> str | None:
    asked = {row["listed_split"] for row in group} - {None}
    if len(asked) > 1:
        raise UserError(
            f"{_names(row for row in group if row['listed_split'])} are listed as both train "
            "and test, but are one video or one group; give them one split"
        )
    return next(iter(asked), None)


def _hashed(rows: list[Row], test_share: float) -> Iterator[str]:
    """Ids count too, since videos may be grouped later. A clip's id splits as its file's."""
    yield from (split_of(digest(row["group"]), test_share) for row in rows if row["group"])
    yield from (split_of(row["video_id"], test_share) for row in rows)


def _joined(rows: list[Row], *columns: str) -> list[list[Row]]:
    """Rows go together if they share their bytes or one of these columns, at any remove.

    The group of the clips that `cut` makes is their source's id, so the source is one of them.
    """
    if len(rows) == 1:
        return [rows]
    sets = DisjointSets((r["video_id"], r[key]) for r in rows for key in columns if r.get(key))
    found = defaultdict(list)
    for row in rows:
        found[sets.root(row["video_id"])].append(row)
    return list(found.values())


def _names(rows: Iterable[Row]) -> str:
    return some_of(dict.fromkeys(Path(row["path"] or row["video_id"]).name for row in rows))
