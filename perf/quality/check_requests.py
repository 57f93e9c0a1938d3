"""The requests that a search is spared, and the key points that it loses, on a home's real trees.

Build HOME as far as `benchmark`, with `search.patience = 0`. Each tree is then replayed under the
`gpu` profile's patience. A node counts as a description, an extraction and its questions.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from autocaption_dagster.benchmark.key_points import collect, keep_below
from autocaption_dagster.cli.options import open_pipeline
from autocaption_dagster.cli.output import print_table
from autocaption_dagster.models.judge import similarities
from autocaption_dagster.pipeline.outputs import by_video
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.rows import TreeNode
from autocaption_dagster.search.actions import WEIGHTS
from autocaption_dagster.search.stopping import Finds
from autocaption_dagster.settings.layers import resolve

THRESHOLD = 0.8


def stopped_early(nodes: list[TreeNode], finds: Finds) -> list[TreeNode]:
    searched = [node for node in nodes if node.action in WEIGHTS]
    for late in searched[::2]:  # An iteration adds two.
        if finds.have_dried_up(nodes[: late.node_id]):
            return [n for n in nodes if n.node_id < late.node_id or n not in searched]
    return nodes


def requests(nodes: Sequence[TreeNode], *, all_verifiers: bool) -> int:
    questions = {
        (verdict.verifier, question)
        for node in nodes
        for point in node.key_points
        for verdict in point.verdicts
        for question in point.questions or ()
        if all_verifiers or verdict.accepted is not None
    }
    return len(questions) + 2 * sum(node.action in ("overall", *WEIGHTS) for node in nodes)


def benchmark(nodes: Sequence[TreeNode], pipeline: Pipeline) -> list[str]:
    candidates = pipeline.roles.run(collect(nodes, pipeline.roles, pipeline.settings.benchmark))
    return [point.text for point in keep_below(THRESHOLD, candidates.rows, "test").rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    patience = resolve({"profile": "gpu"}).search.patience
    fixed = spent = stopped = points = kept = 0
    with open_pipeline(parser.parse_args().home, None) as pipeline:
        embedder = pipeline.roles.embedder
        trees = by_video(pipeline.query("FROM mcts_trees ORDER BY node_id").rows())
        for rows in trees.values():
            whole = TreeNode.from_rows(rows)
            short = stopped_early(whole, Finds(embedder, patience))
            fixed += requests(whole, all_verifiers=True)
            spent += requests(short, all_verifiers=False)
            stopped += len(short) < len(whole)
            before, after = benchmark(whole, pipeline), benchmark(short, pipeline)
            points += len(before)
            if before and after:  # A point is kept if it or a twin is there.
                kept += int((similarities(embedder, after, before).max(axis=1) >= THRESHOLD).sum())
    names = ["videos", "stopped early", "fixed schedule", "requests", "points", "kept"]
    print_table(names, [[len(trees), stopped, fixed, spent, points, kept]])


if __name__ == "__main__":
    main()
