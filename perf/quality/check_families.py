"""Takes in folders of footage, and holds the families and filters against what each file is.

python perf/quality/check_families.py SOURCES.csv FOLDER... [--late]

SOURCES.csv has each `clip` and its `source_group`. A folder's expected.json gives each file's
`kind`, and a `copy` also has its `source` clip. A `recording` has its `shots`, each with its
`source`, `start_s` and `end_s`. A folder without one holds the clips themselves.
"""

import argparse
import csv
import json
from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.rows import Row

NEAR_S = 0.5  # A join is found if a clip begins within this time of its middle.


def taken_in(folder: Path, names: list[str], *, late: bool) -> dict[str, list[Row]]:
    originals = [name for name in names if "original" in name]
    with TemporaryDirectory() as scratch:
        listed = Path(scratch, "videos.jsonl")
        for step in [originals, names] if late else [names]:
            listed.write_text("".join(json.dumps({"path": str(folder / n)}) + "\n" for n in step))
            with Pipeline(Path(scratch, "home")) as pipeline:
                pipeline.run(listed, "raw_videos")
        rows = defaultdict(list)
        for row in pipeline.query("FROM raw_videos ORDER BY start_s").rows():
            rows[Path(row["path"]).name].append(row)
        return rows


def joins(expected: dict[str, Row], rows: dict[str, list[Row]]) -> Row:
    missed, false, count = [], [], 0
    for name, facts in expected.items():
        true = [(a["end_s"] + b["start_s"]) / 2 for a, b in pairwise(facts.get("shots", ()))]
        cuts, count = [row["start_s"] for row in rows[name][1:]], count + len(true)
        missed += [round(join, 2) for join in true if all(abs(join - c) > NEAR_S for c in cuts)]
        false += [cut for cut in cuts if all(abs(join - cut) > NEAR_S for join in true)]
    return {
        "joins_found": f"{count - len(missed)} of {count}",
        "missed_s": missed,
        "false_s": false,
    }


def figures(files: list[Row], groups: dict[str, str]) -> Row:
    copies = [file for file in files if file["kind"] == "copy"]

    def spread(over: Callable[[Row], str], within: str, rows: list[Row]) -> dict[str, set[str]]:
        found = defaultdict(set)
        for row in rows:
            found[row[within]].add(over(row))
        return {key: values for key, values in found.items() if len(values) > 1}

    def origin(file: Row) -> str:
        return groups[file["source"]] if file["kind"] == "copy" else file["name"]

    sizes = Counter((file["source"], file["family"]) for file in copies)
    largest = {source: family for (source, family), _ in reversed(sizes.most_common())}
    junk = [file["status"] == "filtered" for file in files if file["kind"] == "junk"]
    return {
        "clips": len(largest),
        "copies": len(copies),
        "missed": [file["name"] for file in copies if file["family"] != largest[file["source"]]],
        "clips_on_both_sides": len(spread(lambda file: file["split"], "source", copies)),
        "families_of_several_sources": len(spread(origin, "family", files)),
        "families_of_several_clips": [
            sorted(clips) for clips in spread(lambda f: f["source"], "family", copies).values()
        ],
        "junk_filtered": f"{sum(junk)} of {len(junk)}",
        "others_left_out": [f["name"] for f in files if f["kind"] != "junk" and not usable(f)],
        "least_contrast": min(file["contrast"] or 0 for file in copies),
    }


def usable(file: Row) -> bool:
    return file["status"] in ("ok", "duplicate")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--late", action="store_true", help="Take the originals in first.")
    options = parser.parse_args()
    with options.sources.open() as file:
        groups = {row["clip"]: row["source_group"] for row in csv.DictReader(file)}
    for folder in options.folders:
        expected = {name: {"kind": "copy", "source": name} for name in groups}
        if (stated := folder / "expected.json").exists():
            expected = json.loads(stated.read_text())
        rows = taken_in(folder.resolve(), list(expected), late=options.late)
        files = [row | facts | {"name": n} for n, facts in expected.items() for row in rows[n]]
        found = figures(files, groups) | joins(expected, rows)
        print(json.dumps({"folder": folder.name} | found), flush=True)


if __name__ == "__main__":
    main()
