"""Measures a home's verifiers on labelled claims, and on the same claims over a blank video.

CLAIMS has JSON lines of clip, claim, label and category. GROUPS is a CSV of clip and source_group.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
from scipy.stats import mannwhitneyu

from autocaption_dagster.cli.options import open_pipeline
from autocaption_dagster.cli.output import print_table
from autocaption_dagster.evaluation.intervals import Array, bootstrap, share
from autocaption_dagster.records import read_records
from autocaption_dagster.search.calibration import Flags, held_out, margins_of
from autocaption_dagster.search.claims import check_claims, read_claims


def write_blank(path: Path) -> Path:
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 4, {"threads": "1"})
        stream.codec_context.width, stream.codec_context.height = 512, 288
        for _ in range(16):
            grey = av.VideoFrame.from_ndarray(np.full((288, 512, 3), 128, np.uint8))
            container.mux(stream.encode(grey))
        container.mux(stream.encode())
    return path


def figures(labels: Flags, passed: Flags, groups: list[str]) -> list[str]:
    """Precision and recall, with intervals over groups."""

    def one(among: Flags) -> str:
        counts = np.column_stack([labels & passed, among]).astype(float)
        low, high = bootstrap(counts, groups, lambda total: share(total[:, 0], total[:, 1]))
        right, count = counts.sum(axis=0)
        return f"{right / count:.3f} ({low:.2f} to {high:.2f}) of {count:.0f}" if count else "none"

    return [one(passed), one(labels)]


def auc(labels: Flags, margins: Array) -> str:
    wins = mannwhitneyu(margins[labels], margins[~labels]).statistic
    return ", ".join(f"{each / labels.sum() / (~labels).sum():.2f}" for each in wins)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("claims", "videos", "groups"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--precision", type=float, nargs="+", default=[0.9, 0.95])
    parser.add_argument("--home", type=Path)
    parser.add_argument("--set", action="append")
    options = parser.parse_args()

    claims = read_claims(options.claims, options.videos)
    sources = read_records(options.groups, {"clip": (), "source_group": ()})
    group_of = {record.text("clip"): str(record.text("source_group")) for record in sources}
    groups = [group_of[claim.video.name] for claim in claims]
    labels, table = np.array([claim.label for claim in claims]), []
    with open_pipeline(options.home, options.set) as pipeline, TemporaryDirectory() as folder:
        blank = write_blank(Path(folder) / "blank.mp4")
        for shown, asked in {
            "clip": claims,
            "blank": [replace(c, video=blank) for c in claims],
        }.items():
            checked = pipeline.roles.run(check_claims(asked, pipeline.roles))
            rows = [claim.to_row() for claim in checked]
            margins = margins_of([claim.point for claim in checked])
            passed = np.array([row["passed"] for row in rows])
            table.append([shown, "as set", *figures(labels, passed, groups), auc(labels, margins)])
            for aim in options.precision:
                unseen = held_out(margins, labels, groups, aim)
                rule = f"chosen for {aim} without the claim's group"
                table.append([shown, rule, *figures(labels, unseen, groups), ""])
            for category in sorted({row["category"] for row in rows} if shown == "clip" else ()):
                own = np.array([row["category"] == category for row in rows])
                part = figures(labels[own], passed[own], list(np.array(groups)[own]))
                table.append([shown, f"as set, {category}", *part, auc(labels[own], margins[own])])
    print_table(["video", "cut-offs", "precision", "recall", "each verifier's AUC"], table)


if __name__ == "__main__":
    main()
