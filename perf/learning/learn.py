"""Does training improve the captioner? Trains on rendered scenes, and scores against their truth.

    python perf/learning/learn.py WORK [--arms chain control ...] [--on dev] [--set KEY=VALUE ...]

It can be stopped at any time: replies, features and adapters are kept in WORK. Tune with
`--on dev`, and leave the `test` scenes for the result.
"""

import argparse
import json
import logging
from pathlib import Path

import numpy as np
from scenes import Fact, Scene
from truth import claims, compare, counts, equally_long, scores

from autocaption_dagster.hashing import digest
from autocaption_dagster.home import Home
from autocaption_dagster.models.interface import Model
from autocaption_dagster.pipeline.checkpoint import tuned_captioner
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.reflection.dimensions import first_prompt
from autocaption_dagster.reflection.pairs import curriculum, pairs_of
from autocaption_dagster.reflection.trajectory import caption
from autocaption_dagster.rows import TrajectoryRound
from autocaption_dagster.settings.layers import merge, parse_assignments
from autocaption_dagster.training.dpo import train
from autocaption_dagster.training.packed import Pair
from autocaption_dagster.video.video import Video

SEEDS = {"train": range(100, 124), "dev": range(200, 216), "test": range(1000, 1060)}
THRESHOLD = 0.9
# The cpu profile, made small enough for one core.
SHORTENED = {
    "test_share": 0.0,
    "thresholds": [THRESHOLD],
    "models": {name: {"frames": 2} for name in ("smolvlm2-500m", "smolvlm2-256m", "blip")},
    "roles": {"captioner": "smolvlm2-256m"},
    "search": {"iterations": 2},
    "reflection": {"dimensions": ["detailed"], "revisions": 1},
}
ARMS = {
    "chain": {},  # The product's own pipeline, with no sight of the truth.
    "second": {},  # A further round, which goes on from the chain's adapter.
    "control": {},  # Its captions and one written from the truth, all ranked by the truth.
    "ascending": {"training": {"order": "ascending"}},
    "random": {"training": {"order": "random"}},
    "sft": {"training": {"objective": "sft"}},
}


def rendered(work: Path, split: str) -> dict[Video, Scene]:
    scenes = {}
    for seed in SEEDS[split]:
        file, scene = work / "videos" / split / f"{seed}.mp4", Scene.from_seed(seed)
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            scene.render(work / "draft.mp4")
            (work / "draft.mp4").rename(file)
        scenes[Video.from_file(file)] = scene
    return scenes


def control(pipeline: Pipeline, scenes: dict[Video, Scene], work: Path) -> Model:
    pairs, roles, settings = [], pipeline.roles, pipeline.settings
    rounds = rows(pipeline, "reflection_trajectories")
    for video, scene in scenes.items():
        own = [r for r in rounds if r["video_id"] == video.id]
        own += [own[0] | {"step": len(own), "caption": scene.caption, "score": 0}] if own else []
        for round_ in (r for r in own if r["score"] is not None):
            round_["score"] = 100 * scores(np.array([counts(round_["caption"], scene.facts)]))[2]
        pairs += pairs_of(TrajectoryRound.from_rows(own), stop_score=100).rows
    videos = {video.id: video for video in scenes}
    examples = [Pair(videos[p.video_id], p.prompt, p.chosen, p.rejected) for p in curriculum(pairs)]
    texts = [(pair.video.id, pair.captions) for pair in examples]
    folder = work / "control" / digest(texts, settings.training.model_dump())
    [spec] = roles.pinned("trainee")
    adapter = folder / folder.name  # Stored replies go by the adapter's name.
    if not adapter.exists():
        train(roles.loader.network(spec), examples, settings.training, settings.seed, folder)
        (folder / "adapter").rename(adapter)
    return roles.tuned_captioner(spec.settings, adapter)


def captions(pipeline: Pipeline, model: Model, scenes: dict[Video, Scene]) -> list[str]:
    """Greedy, and otherwise as `autocaption caption` writes them."""
    roles, greedy = pipeline.roles, {"reflection": {"sampling": {"temperature": 0.0}}}
    settings = pipeline.home.settings(greedy)
    prompt = {"detailed": first_prompt("detailed", roles.prompts, settings)}
    replies = [roles.run(caption(v, prompt, 0, model, settings))["detailed"] for v in scenes]
    return [reply.text if reply else "" for reply in replies]


def rows(pipeline: Pipeline, table: str) -> list[dict]:
    return [*pipeline.query(f"FROM {table} WHERE threshold = {THRESHOLD}").rows()]


def motions(text: str, facts: set[Fact]) -> list[bool]:
    return [claim in facts for claim in claims(text) if claim[0] == "motion"]


def report(name: str, before: list[str], after: list[str], scenes: list[Scene]) -> None:
    facts = [scene.facts for scene in scenes]
    cut = zip(*map(equally_long, before, after, strict=True), strict=True)
    words = [np.mean([len(text.split()) for text in texts]) for texts in (before, after)]
    print(f"{name}: {len(scenes)} scenes, {words[0]:.0f} -> {words[1]:.0f} words")
    moves = [fact for t, f in zip(after, facts, strict=True) for fact in motions(t, f)]
    print(f"  motion        stated {len(moves)} times, and {sum(moves)} of them rightly")
    print(f"  whole         {compare(before, after, facts)}")
    print(f"  equal length  {compare(*cut, facts)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path)
    parser.add_argument("--arms", nargs="*", choices=ARMS, default=[*ARMS])
    parser.add_argument("--on", choices=["dev", "test"], default="test")
    parser.add_argument("--set", nargs="*", default=[], metavar="KEY=VALUE")
    given = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("autocaption").setLevel(logging.INFO)
    work, home = given.work.resolve(), Home.at(given.work / "home")
    if not home.settings_file.exists():
        home.write_settings(SHORTENED)
    training, held_out = rendered(work, "train"), rendered(work, given.on)
    by_id = {video.id: scene for video, scene in training.items()}
    with Pipeline(home) as pipeline:
        base = captions(pipeline, pipeline.roles.captioner, held_out)
    for arm in given.arms:
        settings = merge(parse_assignments(given.set), ARMS[arm])
        if arm == "second":
            with Pipeline(home, settings) as pipeline:
                pipeline.run(work / "videos" / "train", "dpo_checkpoint")
                [first] = rows(pipeline, "dpo_checkpoint")
            settings = merge(settings, {"training": {"start_from": first["path"]}})
        with Pipeline(home, settings) as pipeline:
            until = "reflection_trajectories" if arm == "control" else "dpo_checkpoint"
            pipeline.run(work / "videos" / "train", until)
            if arm == "control":
                model = control(pipeline, training, work)
            else:
                pairs = rows(pipeline, "preference_pairs")
                texts = ([pair[side] for pair in pairs] for side in ("rejected", "chosen"))
                report(f"{arm}, rejected -> chosen", *texts, [by_id[p["video_id"]] for p in pairs])
                model = tuned_captioner(
                    THRESHOLD, pipeline.store, pipeline.roles, pipeline.settings
                )
            tuned = captions(pipeline, model, held_out)
        written = json.dumps({"base": base, "adapter": tuned}, indent=1)
        (work / f"{arm}-{given.on}.json").write_text(written)
        report(f"{arm}, base -> adapter on {given.on}", base, tuned, [*held_out.values()])


if __name__ == "__main__":
    main()
