"""The tables of scoring and audit."""

import pyarrow as pa

from autocaption_dagster.store.tables.table import (
    FLAG,
    INTEGER,
    NUMBER,
    TEXT,
    VIDEO,
    Columns,
    Table,
)

_MODEL: Columns = {
    "model": (TEXT, "base, dpo, sft, dpo@ another threshold, or a ranked or imported name")
}
_KIND: Columns = {"kind": (TEXT, "base, adapter, model or imported")}
_FINGERPRINT: Columns = {"fingerprint": (TEXT, "Of the work on this model and video")}

CAPTIONS = Table(
    "captions",
    "a model's caption of a test video",
    VIDEO | _MODEL | _KIND | {
        "weights": (TEXT, "The model and revision, and any adapter; null if imported"),
        "teachers": (pa.list_(TEXT), "The models behind its training data or its weights"),
        "caption": (TEXT, "Null if there is none, which scores zero"),
        "cut": (FLAG, "It ran into the token limit, and is scored as it stands"),
        "reason": (TEXT, "Why there is no caption"),
        "prompt": (TEXT, "What the model was asked; null if imported"),
        "frames": (INTEGER, "How many frames it saw; null if imported"),
        "max_tokens": (INTEGER, "The token limit; null if imported"),
    } | _FINGERPRINT,
    by_threshold=True,
)  # fmt: skip
JUDGEMENTS = Table(
    "judgements",
    "a key point judged against a caption, or a caption's statement against the key points",
    VIDEO | _MODEL | {
        "side": (TEXT, "recall for a key point, precision for a statement"),
        "key_point_id": (TEXT, "Null for a statement"),
        "text": (TEXT, "The key point or statement"),
        "category": (TEXT, "appearance, action, environment, object or camera"),
        "sentence": (TEXT, "The caption's sentence that a statement comes from"),
        "entailed": (FLAG, "Under `grounded`, a statement is supported. Null if a model failed"),
        "verdict": (TEXT, "Under `grounded`: supported, unknown, guessed or refuted"),
        "weight": (NUMBER, "Under `grounded`, how much it counts"),
    } | _FINGERPRINT,
    by_threshold=True,
)  # fmt: skip
COMPARISONS = Table(
    "comparisons",
    "a model against another, on the videos that both have",
    _MODEL | {
        "other": (TEXT, "The model that it is held against"),
        "gain": (NUMBER, "Its F1 less the other's"),
        "gain_low": (NUMBER, "The 95% interval of that paired difference"),
        "gain_high": (NUMBER, "Its upper end"),
        "videos": (INTEGER, "Those that neither's file leaves out"),
        "outcome": (TEXT, "better, worse, too close to tell or not comparable"),
    },
    by_threshold=True,
)  # fmt: skip
LEADERBOARD = Table(
    "leaderboard",
    "a model's score, overall, in a category or in a genre",
    _MODEL | _KIND | {
        "rank": (INTEGER, "1, plus the models that `comparisons` finds better overall"),
        "category": (TEXT, "overall, or one of the five; null in a genre's row"),
        "genre": (TEXT, "Null but in a genre's row"),
        "metric": (TEXT, "grounded or MCTS-VCB"),
        "precision": (NUMBER, "How far its statements hold"),
        "recall": (NUMBER, "The share of the key points that its captions entail"),
        "f1": (NUMBER, "Their harmonic mean, from 0 to 1"),
        "f1_low": (NUMBER, "The 95% interval, by a bootstrap over groups"),
        "f1_high": (NUMBER, "Its upper end"),
        "gain": (NUMBER, "Its F1 less the base captioner's"),
        "gain_low": (NUMBER, "The 95% interval of that paired difference"),
        "gain_high": (NUMBER, "Its upper end"),
        "videos": (INTEGER, "Videos scored, with a caption or without"),
        "groups": (INTEGER, "Their groups; a video in no group is one of its own"),
        "missing": (INTEGER, "Videos with no caption"),
        "failed": (INTEGER, "Judgements that failed, which count as not entailed"),
        "words": (NUMBER, "The mean length of its captions"),
        "shared_models": (pa.list_(TEXT), "Roles of it or its teachers; null if unknown"),
        "note": (TEXT, "Says when there are too few videos to tell"),
    },
    by_threshold=True,
)  # fmt: skip
BENCHMARK_AUDIT = Table(
    "benchmark_audit",
    "a finding about the benchmark",
    {
        "topic": (
            TEXT,
            "pass_rate, agreement, decoys, shared_models, ranking, leaks, models, review or people",
        ),
        "subject": (TEXT, "The verifier, model, role or other benchmark that it is about"),
        "category": (TEXT, "Of the decoys"),
        "kind": (TEXT, "Of the decoys: altered or borrowed"),
        "value": (NUMBER, "A share; for ranking, of the pairs of models that keep their order"),
        "low": (NUMBER, "Its 95% interval, where it comes from a sample"),
        "high": (NUMBER, "The upper end"),
        "count": (INTEGER, "The points, decoys, roles or videos behind it"),
        "flagged": (FLAG, "It is a reason for doubt, such as an unreliable category"),
        "finding": (TEXT, "The same in plain words"),
    },
    by_threshold=True,
)

TABLES = (CAPTIONS, JUDGEMENTS, COMPARISONS, LEADERBOARD, BENCHMARK_AUDIT)
