"""Measures the leaderboard's judge on texts that people labelled.

DREAM is in DREAM-1K's format. SICK has JSON lines of premise, hypothesis and label.
"""

import argparse
from pathlib import Path

from autocaption_dagster.cli.options import open_pipeline
from autocaption_dagster.evaluation.autodq import autodq
from autocaption_dagster.evaluation.intervals import wilson
from autocaption_dagster.evaluation.judging import distinct_sentences
from autocaption_dagster.evaluation.references import read_references
from autocaption_dagster.protocols import Judge
from autocaption_dagster.records import read_records


def rate(hits: list[bool]) -> str:
    low, high = wilson(sum(hits), len(hits))
    return f"{sum(hits) / len(hits):.3f} of {len(hits)} ({low:.3f} to {high:.3f})"


async def dream(file: Path, judge: Judge) -> None:
    _, videos = read_references(file, 1)
    for whose, others in {"its own": videos, "the next video's": [*videos[1:], videos[0]]}.items():
        judged = {}
        for video, other in zip(videos, others, strict=True):
            events = [event.text for event in other.points]
            found = await judge.entailed(distinct_sentences(video.description), events)
            judged[other.id] = [{"side": "recall", "entailed": entailed} for entailed in found]
        hits = [row["entailed"] is True for rows in judged.values() for row in rows]
        recall = autodq(judged, videos)["recall"]
        print(f"A description on {whose} events: recall {recall:.3f}; by event, {rate(hits)}")


async def sick(file: Path, judge: Judge) -> None:
    hits = []
    for _, pair, *_ in read_records(file, {"premise": (), "hypothesis": (), "label": ()}):
        [found] = await judge.entailed([pair["premise"]], [pair["hypothesis"]])
        hits.append(found is (pair["label"] == "entailment"))
    print(f"SICK pairs right on entailed or not: {rate(hits)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dream", type=Path)
    parser.add_argument("sick", type=Path)
    parser.add_argument("--home", type=Path)
    parser.add_argument("--set", action="append")
    options = parser.parse_args()
    with open_pipeline(options.home, options.set) as pipeline:
        roles = pipeline.roles
        roles.run(dream(options.dream, roles.leaderboard_judge))
        roles.run(sick(options.sick, roles.leaderboard_judge))


if __name__ == "__main__":
    main()
