"""Does training help on real footage? Trains on half of the sources, and captions the others.

HOME is built as far as `preference_pairs`, with `test_share = 0.0`. CLAIMS has JSON lines of clip,
claim and label. SOURCES is a CSV of each `clip` and its `source_group`. OUT gets the adapters, and
each clip's frames above its base and tuned captions, with the sides hidden and shuffled.
"""

import argparse
import csv
import json
import random
from pathlib import Path
from textwrap import wrap

import numpy as np

from autocaption_dagster.cli.options import open_pipeline
from autocaption_dagster.cli.output import print_table
from autocaption_dagster.evaluation.intervals import bootstrap
from autocaption_dagster.hashing import digest
from autocaption_dagster.models.interface import Model
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.reflection.dimensions import first_prompt
from autocaption_dagster.reflection.trajectory import caption
from autocaption_dagster.rows import PreferencePair
from autocaption_dagster.rules.grammar import sentences
from autocaption_dagster.search.claims import Claim, read_claims
from autocaption_dagster.training.curriculum import dpo_examples, rehearsals
from autocaption_dagster.training.dpo import train
from autocaption_dagster.training.packed import Pair
from autocaption_dagster.video.video import Video
from perf.sample_key_points import sheet

type Captions = dict[str, str]  # By dimension.


def trained(pipeline: Pipeline, videos: list[Video], out: Path) -> Model:
    roles, settings, by_id = pipeline.roles, pipeline.settings, {v.id: v for v in videos}
    sql = f"FROM preference_pairs WHERE threshold = {settings.thresholds[0]} ORDER BY position"
    pairs = PreferencePair.from_rows(
        r for r in pipeline.query(sql).rows() if r["video_id"] in by_id
    )
    examples = dpo_examples(pairs, settings.training.order, settings.seed)
    examples += rehearsals(pairs, settings.training)
    folder = out / digest([vars(pair) for pair in pairs], settings.training.model_dump())
    [spec], adapter = roles.pinned("trainee"), folder / folder.name  # Replies go by this name.
    print(f"{len(pairs)} pairs from {len(videos)} videos", flush=True)
    if not adapter.exists():
        shown = [Pair(by_id[e.video_id], e.prompt, e.chosen, e.rejected) for e in examples]
        train(roles.loader.network(spec), shown, settings.training, settings.seed, folder)
        (folder / "adapter").rename(adapter)
    return roles.tuned_captioner(spec.settings, adapter)


def captions(pipeline: Pipeline, model: Model, video: Video) -> Captions:
    """As `autocaption caption` writes them."""
    roles, settings = pipeline.roles, pipeline.settings
    prompts = {d: first_prompt(d, roles.prompts, settings) for d in settings.reflection.dimensions}
    replies = roles.run(caption(video, prompts, 0, model, settings))
    return {dimension: reply.text if reply else "" for dimension, reply in replies.items()}


def covered(pipeline: Pipeline, texts: list[str], claims: list[Claim]) -> list[int]:
    """How many true claims the texts entail, and how many false ones."""
    said, roles = [sentence for text in texts for sentence in sentences(text)], pipeline.roles
    entailed = roles.run(roles.judge.entailed(said, [claim.text for claim in claims]))
    labels = [claim.label for claim, hit in zip(claims, entailed, strict=True) if hit]
    return [labels.count(True), labels.count(False)]


def changes(counts: np.ndarray, groups: list[str]) -> list[object]:
    """`counts` has a row for each clip: the base's true and false claims, then the adapter's."""
    row: list[object] = []
    for base, tuned in ((0, 2), (1, 3)):
        gains = (counts[:, tuned] - counts[:, base])[:, None].astype(float)
        low, high = bootstrap(gains, groups, lambda totals: totals[..., 0], (-np.inf, np.inf))
        row += [*counts.sum(axis=0)[[base, tuned]].tolist(), f"{low:+.0f} to {high:+.0f}"]
    return row


def write_blind(written: dict[Path, list[Captions]], out: Path) -> None:
    coin, key = random.Random(0), {}
    for place, (clip, both) in enumerate(written.items()):
        lines = []
        for dimension in (d for d in both[0] if both[0][d] != both[1][d]):
            first, second = coin.sample(both, 2)
            key[number := len(key) + 1] = dimension, "A" if first is both[1] else "B"
            lines += [f"{number}. {dimension}", f"A: {first[dimension]}", f"B: {second[dimension]}"]
        wrapped = [part for line in lines for part in wrap(line, 180)]
        (out / "blind").mkdir(exist_ok=True)
        sheet(Video.from_file(clip), wrapped).save(out / "blind" / f"{place:02}.png")
    (out / "tuned_is.json").write_text(json.dumps(key))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("home", "claims", "clips", "sources", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--set", action="append")
    options = parser.parse_args()

    with options.sources.open(newline="") as file:
        source = {options.clips / row["clip"]: row["source_group"] for row in csv.DictReader(file)}
    half = set(sorted(set(source.values()), key=digest)[::2])
    claims = read_claims(options.claims, options.clips)
    written: dict[Path, list[Captions]] = {}
    for fold in (True, False):
        seen = [Video.from_file(clip) for clip in source if (source[clip] in half) == fold]
        unseen = sorted({c.video for c in claims if (source[c.video] in half) != fold})
        with open_pipeline(options.home, options.set) as pipeline:
            for model in (trained(pipeline, seen, options.out), pipeline.roles.captioner):
                for clip in unseen:
                    made = captions(pipeline, model, Video.from_file(clip))
                    written.setdefault(clip, []).insert(0, made)
    (options.out / "captions.json").write_text(json.dumps({c.name: w for c, w in written.items()}))
    write_blind(written, options.out)

    rows = []
    with open_pipeline(options.home, options.set) as pipeline:
        for chosen in (["detailed"], pipeline.settings.reflection.dimensions):
            counts = [
                [
                    count
                    for each in both
                    for count in covered(
                        pipeline, [each[d] for d in chosen], [c for c in claims if c.video == clip]
                    )
                ]
                for clip, both in written.items()
            ]
            groups = [source[clip] for clip in written]
            rows.append([", ".join(chosen), *changes(np.array(counts), groups)])
    sides = ("base", "adapter", "change")
    print_table(["", *(f"{kind}: {side}" for kind in ("true", "false") for side in sides)], rows)


if __name__ == "__main__":
    main()
