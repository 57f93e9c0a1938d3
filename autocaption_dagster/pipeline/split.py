"""Train and test never share a video or a group, and no edit moves a video across."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from autocaption_dagster.errors import UserError
from autocaption_dagster.hashing import digest
from autocaption_dagster.store.tables import Row


def split_of(video_id: str, test_share: float) -> str:
    return "test" if int(video_id[:8], 16) < test_share * 16**8 else "train"


def with_splits(rows: list[Row], known: Mapping[str, Row], test_share: float) -> list[Row]:
    """A list file's `split` decides, for the whole family; else the group's hash; else the id."""
    families = defaultdict(list)
    for row, family in zip(rows, _families(rows), strict=True):
        families[family].append(row)
    moved = []
    for members in families.values():
        asked = {row["listed_split"] for row in members} - {None}
        if len(asked) > 1:
            raise UserError(
                f"{_names(row for row in members if row['listed_split'])} are listed as both train "
                "and test, but are one video or one group; give them one split"
            )
        # Videos that were split by id may be grouped later, if they are all on one side.
        hashes = [digest(row["group"]) for row in members if row["group"]]
        hashes += [row["video_id"] for row in members]
        allowed = list(asked) or list(dict.fromkeys(split_of(h, test_share) for h in hashes))
        held = [known[row["video_id"]] for row in members if row["video_id"] in known]
        split = next((row["split"] for row in held if row["split"] in allowed), allowed[0])
        moved += [row for row in held if row["split"] != split]
        for row in members:
            row["split"] = split
    if moved:
        listed = any(row["group"] or row["listed_split"] for row in (*rows, *known.values()))
        edit = f"test_share = {test_share}" + listed * ", or the list's `group` or `split`,"
        raise UserError(
            f"{edit} would move {_names(moved)} between train and test; "
            "set it back, or use another --home"
        )
    return rows


def _families(rows: list[Row]) -> list[str]:
    """Rows are of one family if they share their bytes or their group, at any remove.

    The group of the clips that `cut` makes is their source's id, so the source is one of them.
    """
    parents: dict[str, str] = {}

    def root(name: str) -> str:
        while (parent := parents.get(name, name)) != name:
            parents[name], name = parents.get(parent, parent), parent
        return name

    for row in rows:
        if row["group"]:
            parents[root(row["video_id"])] = root(row["group"])
    return [root(row["video_id"]) for row in rows]


def _names(rows: Iterable[Row]) -> str:
    names = list(dict.fromkeys(Path(row["path"] or row["video_id"]).name for row in rows))
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
