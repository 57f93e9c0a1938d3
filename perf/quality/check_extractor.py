"""Measures the rule extractor on descriptions that people wrote. DREAM is in DREAM-1K's format.

It prints a sample of statements to read beside their sentences, and how many events they keep.
"""

import argparse
from pathlib import Path
from random import Random

from autocaption_dagster.cli.options import open_pipeline
from autocaption_dagster.evaluation.intervals import wilson
from autocaption_dagster.evaluation.judging import distinct_sentences
from autocaption_dagster.evaluation.references import Reference, read_references
from autocaption_dagster.protocols import Judge
from autocaption_dagster.rules.extractor import by_sentence, key_points


def rate(hits: list[bool]) -> str:
    low, high = wilson(sum(hits), len(hits))
    return f"{sum(hits)} of {len(hits)}, {sum(hits) / len(hits):.3f} ({low:.3f} to {high:.3f})"


def print_sample(videos: list[Reference], size: int, seed: int) -> None:
    pairs = [
        (statement, sentence)
        for video in videos
        for sentence, statements in by_sentence(video.description)
        for statement in statements
    ]
    sample = Random(seed).sample(pairs, min(size, len(pairs)))
    for number, (statement, sentence) in enumerate(sample, 1):
        print(f"{number:3} {statement}\n      from: {sentence}")
    words = sum(len(statement.split()) for statement, _ in pairs) / len(pairs)
    print(f"{len(videos)} descriptions, {len(pairs)} statements, {words:.1f} words a statement")


async def print_events(videos: list[Reference], judge: Judge) -> None:
    async def entailed(premises: list[str], video: Reference) -> list[bool]:
        found = await judge.entailed(premises, [event.text for event in video.points])
        return [verdict is True for verdict in found]

    by_statements, by_sentences = [], []
    for video in videos:
        by_statements += await entailed(key_points(video.description), video)
        by_sentences += await entailed(distinct_sentences(video.description), video)
    kept = [new for new, old in zip(by_statements, by_sentences, strict=True) if old]
    print(f"Events entailed by the statements: {rate(by_statements)}")
    print(f"Events entailed by the description's sentences: {rate(by_sentences)}")
    print(f"Of those, entailed by the statements too: {rate(kept)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dream", type=Path)
    parser.add_argument("--start", type=int, default=0, help="the first description, from 0")
    parser.add_argument("--stop", type=int, help="the description to stop before")
    parser.add_argument("--sample", type=int, default=100, help="how many statements to print")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--home", type=Path)
    parser.add_argument("--set", action="append")
    options = parser.parse_args()
    videos = read_references(options.dream, 1)[1][options.start : options.stop]
    print_sample(videos, options.sample, options.seed)
    with open_pipeline(options.home, options.set) as pipeline:
        pipeline.roles.run(print_events(videos, pipeline.roles.leaderboard_judge))


if __name__ == "__main__":
    main()
