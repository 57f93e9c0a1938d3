"""What the demo shows when it ends."""

import shlex
import shutil
import sys
from pathlib import Path

from autocaption_dagster.cli.output import print_table, printable
from autocaption_dagster.pipeline.pipeline import Pipeline

_KEY_POINTS = """
    SELECT parse_filename(path) AS video, category, text AS "key point"
    FROM benchmark JOIN raw_videos USING (video_id) JOIN (
        SELECT key_point_id, verdicts[1].margin AS margin FROM verified_key_points
    ) USING (key_point_id)
    WHERE threshold = (SELECT min(threshold) FROM benchmark) AND status = 'ok'
    QUALIFY row_number() OVER (
        PARTITION BY category, origin ORDER BY margin DESC, benchmark.start_s NULLS LAST, text
    ) <= 2
    ORDER BY ALL
"""
_TOTALS = """
    SELECT threshold, count(*) AS "key points", any_value(pairs) AS pairs,
        round(any_value(margin), 3) AS "margin after DPO"
    FROM benchmark LEFT JOIN dpo_checkpoint USING (threshold) GROUP BY ALL ORDER BY ALL
"""
_PAIR = """
    SELECT parse_filename(path) AS video, prompt, chosen, chosen_score, rejected, rejected_score
    FROM preference_pairs JOIN raw_videos USING (video_id) WHERE status = 'ok'
    ORDER BY threshold, position LIMIT 1
"""
_BEFORE_AND_AFTER = """
    SELECT parse_filename(path) AS video, model, caption
    FROM captions JOIN raw_videos USING (video_id)
    WHERE status = 'ok' AND threshold = (SELECT min(threshold) FROM captions) AND caption NOT NULL
    QUALIFY video = min(video) OVER () ORDER BY model
"""
_TEST_VIDEO = "SELECT path FROM raw_videos WHERE status = 'ok' ORDER BY split, path LIMIT 1"


def show_tour(pipeline: Pipeline) -> None:
    for sql in (_KEY_POINTS, _TOTALS):
        found = pipeline.query(sql)
        print()
        print_table(found.names, found.values())
    for pair in pipeline.query(_PAIR).rows():
        print(f"\nThe clearest pair, on {printable(pair['video'])}: {printable(pair['prompt'])}")
        for side in ("chosen", "rejected"):
            print(f"  {side} ({pair[f'{side}_score']:.0f} of 100): {printable(pair[side])}")
    for number, row in enumerate(pipeline.query(_BEFORE_AND_AFTER).rows()):
        if not number:
            print(f"\nBefore and after training, on the test clip {printable(row['video'])}:")
        print(f"  {row['model']}: {printable(row['caption'])}")

    home, threshold = _short(pipeline.home.path), pipeline.settings.thresholds[0]
    [(video,)] = pipeline.query(_TEST_VIDEO).values()
    print("\nNext:")
    for arguments in (
        ["report", "--home", home],
        ["ui", "--home", home],
        ["query", "SELECT category, text FROM benchmark LIMIT 20", "--home", home],
        ["lineage", "dpo_checkpoint", "--home", home],
        ["caption", _short(Path(video)), "--checkpoint", str(threshold), "--home", home],
        ["run", "path/to/your/videos"],
    ):
        print(f"  {shlex.join([_program(), *arguments])}")


def _program() -> str:
    """`make demo` runs it from an environment that is not on the PATH."""
    return "autocaption" if shutil.which("autocaption") else _short(Path(sys.argv[0]))


def _short(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
