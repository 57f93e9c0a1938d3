"""How well rules and the embedder sort statements into a user's categories."""

import argparse
import tomllib
from pathlib import Path

from autocaption_dagster.cli.output import print_table
from autocaption_dagster.pipeline.pipeline import Pipeline

CASES = tomllib.loads(Path(__file__).with_name("category_cases.toml").read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    categories = {name: {"description": case["description"]} for name, case in CASES.items()}
    truth = {point: name for name, case in CASES.items() for point in case["points"]}
    rows = []
    for name in CASES:
        overrides = {"categories": {name: categories[name]}}
        with Pipeline(parser.parse_args().home, overrides) as pipeline:
            labels = pipeline.roles.run(pipeline.roles.categoriser.label(list(truth)))
        found = [truth[p] for p, label in zip(truth, labels, strict=True) if label.category == name]
        rows.append([name, len(CASES[name]["points"]), found.count(name), len(found)])
    print_table(["category", "its statements", "found", "all that it took"], rows)


if __name__ == "__main__":
    main()
