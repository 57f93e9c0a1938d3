"""How many labelled claims a home's benchmark covers, beside one plain caption of each clip.

CLAIMS has JSON lines of clip, claim, label and category. A text covers a claim if the judge finds
that it entails it.
"""

import argparse
from collections import Counter
from pathlib import Path

from autocaption_dagster.cli.options import open_pipeline
from autocaption_dagster.cli.output import print_table
from autocaption_dagster.models.interface import Request
from autocaption_dagster.roles import Roles
from autocaption_dagster.rules.grammar import sentences
from autocaption_dagster.search.claims import Claim, read_claims
from autocaption_dagster.settings.sampling import Sampling
from autocaption_dagster.video.video import Video

PLAIN_CAPTION = Request(
    "Describe this video in detail.", Sampling(temperature=0.1, max_tokens=128), 0
)


async def covered(
    video: Video, points: list[str], claims: list[Claim], roles: Roles
) -> Counter[tuple[str, str]]:
    """For each text, the true claims of each category that it covers, and the false ones."""
    [caption] = await roles.describer.generate(video, [PLAIN_CAPTION])
    texts = [claim.text for claim in claims]
    found = {
        "labelled": [True] * len(claims),
        "benchmark": await roles.judge.entailed(points, texts),
        "one caption": await roles.judge.entailed(sentences(caption.text), texts),
    }
    return Counter(
        (text, column)
        for text, entailed in found.items()
        for claim, hit in zip(claims, entailed, strict=True)
        if hit
        for column in (["true", claim.line["category"]] if claim.label else ["false"])
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("home", "claims", "videos"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--threshold", type=float, default=0.8)
    options = parser.parse_args()

    claims, counts = read_claims(options.claims, options.videos), Counter[tuple[str, str]]()
    with open_pipeline(options.home, None) as pipeline:
        sql = f"SELECT video_id, text FROM benchmark WHERE threshold = {options.threshold}"
        benchmark, roles = list(pipeline.query(sql).values()), pipeline.roles
        for clip in sorted({claim.video for claim in claims}):
            video, about = Video.from_file(clip), [c for c in claims if c.video == clip]
            points = [text for video_id, text in benchmark if video_id == video.id]
            counts += roles.run(covered(video, points, about, roles))
    columns = ["true", "false", *sorted({claim.line["category"] for claim in claims})]
    texts = ("labelled", "benchmark", "one caption")
    print_table(["", *columns], [[t, *(counts[t, column] for column in columns)] for t in texts])


if __name__ == "__main__":
    main()
