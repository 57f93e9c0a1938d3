"""The tables of reflection and training."""

import pyarrow as pa

from autocaption_dagster.store.tables.table import FLAG, INTEGER, NUMBER, TEXT, VIDEO, Table

REFLECTION_TRAJECTORIES = Table(
    "reflection_trajectories",
    "a round of reflection",
    VIDEO | {
        "dimension": (TEXT, "camera, short, background, main_object, detailed, or one of your own"),
        "step": (INTEGER, "From 0"),
        "branch": (TEXT, "How the prompt was made: initial, refine or reflect"),
        "reasoning": (TEXT, "Why the prompt was written so"),
        "prompt": (TEXT, "What the captioner was asked"),
        "caption": (TEXT, "What it wrote"),
        "cut": (FLAG, "The caption ran into the token limit"),
        "score": (NUMBER, "0 to 100; null for a cut caption, or on failure"),
        "suggestion": (TEXT, "What the caption lacks, and what in it is false"),
        "failed": (TEXT, "The role whose replies could not be used, which ended the trajectory"),
        "written_up": (FLAG, "The refiner made it, by mending an earlier caption"),
    },
    by_batch=True,
    by_threshold=True,
)  # fmt: skip
_CAPTIONS = pa.list_(pa.struct({"prompt": TEXT, "caption": TEXT}))
PREFERENCE_PAIRS = Table(
    "preference_pairs",
    "a preference pair",
    VIDEO | {
        "position": (INTEGER, "From 0, in descending order of gap: the order of training"),
        "dimension": (TEXT, "The trajectory's dimension"),
        "prompt": (TEXT, "The dimension's original prompt"),
        "chosen": (TEXT, "The trajectory's mended caption, or else its highest-scored"),
        "rejected": (TEXT, "The caption that was mended, or else the lowest-scored"),
        "chosen_score": (NUMBER, "0 to 100"),
        "rejected_score": (NUMBER, "0 to 100"),
        "gap": (NUMBER, "The difference of the two scores"),
        "reflected": (FLAG, "The score fell somewhere in the trajectory, so reflection fired"),
        "written_up": (FLAG, "The refiner made the chosen caption, by mending the rejected one"),
        "copied": (NUMBER, "The share of its longer words that were in the prompt that made it"),
        "sound": (_CAPTIONS, "The video's mended or passing captions in dimensions with no pair"),
    },
    by_threshold=True,
)  # fmt: skip
_CURVE = pa.list_(NUMBER)
DPO_CHECKPOINT = Table(
    "dpo_checkpoint",
    "a LoRA adapter",
    {
        "path": (TEXT, "A folder that peft loads"),
        "base_model": (TEXT, "The model that it adapts"),
        "base_revision": (TEXT, "That model's commit, or the hash of its folder"),
        "round": (INTEGER, "From 1"),
        "start_from": (TEXT, "The adapter that it went on from, within the store"),
        "pairs": (INTEGER, "Pairs trained on"),
        "steps": (INTEGER, "Optimiser steps"),
        "margin": (NUMBER, "Mean DPO reward of chosen less rejected after training; 0 before it"),
        "accuracy": (NUMBER, "The share of those pairs whose margin is above 0"),
        "curve_loss": (_CURVE, "The loss at each step"),
        "curve_margin": (_CURVE, "The mean margin of each step's pairs"),
        "curve_accuracy": (_CURVE, "The share of each step's pairs whose margin was above 0"),
    },
    by_threshold=True,
    adapters=True,
)
SFT_CAPTIONS = Table(
    "sft_captions",
    "a thought-process caption",
    VIDEO | {
        "prompt": (TEXT, "What the model is asked in training"),
        "response": (TEXT, "What it learns to answer: the observations, then the caption"),
        "caption": (TEXT, "The caption alone"),
        "key_points": (INTEGER, "Key points among the observations"),
    },
    by_batch=True,
    by_threshold=True,
)  # fmt: skip
SFT_CHECKPOINT = Table(
    "sft_checkpoint",
    "a LoRA adapter trained on thought-process captions",
    {
        name: DPO_CHECKPOINT.stage_columns[name]
        for name in ("path", "base_model", "base_revision", "steps", "curve_loss")
    } | {"captions": (INTEGER, "Captions trained on")},
    by_threshold=True,
    adapters=True,
)  # fmt: skip

TABLES = (REFLECTION_TRAJECTORIES, PREFERENCE_PAIRS, DPO_CHECKPOINT, SFT_CAPTIONS, SFT_CHECKPOINT)
