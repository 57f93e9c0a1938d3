"""python -m perf.speed [NAME ...]: times ours and a baseline, and writes perf/results.json."""

import argparse
import json
import tempfile
from importlib import import_module
from pathlib import Path

from autocaption_dagster.files import replace_text
from perf.speed.bench import SIZES, Bench

# A comparison is the function of its name in this module, and its target is this ratio.
COMPARISONS = {
    "dataset": ("inference", 3),
    "dataset_strong": ("inference", 2),
    "dataset_server": ("serving", 0.9),
    "dataset_single": ("serving", 0.9),
    "server": ("serving", 0.9),
    "judge": ("judging", 3),
    "search": ("inference", 10),
    "search_strong": ("inference", 2),
    "search_cached": ("inference", 2),
    "search_short": ("inference", 2),
    "verify": ("inference", 20),
    "reflect": ("inference", 3),
    "dpo": ("training", 5),
    "grow": ("growing", 1 / 1.5),
    "decode": ("decoding", 1.5),  # Last, since it stops where there is no decord.
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(COMPARISONS))
    parser.add_argument("--size", choices=SIZES, default="small", help="of the models and traces")
    parser.add_argument("--whole", action="store_true", help="sample no baseline (hours on a CPU)")
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "results.json")
    options = parser.parse_args()
    if unknown := set(options.names) - set(COMPARISONS):
        parser.error(f"{', '.join(sorted(unknown))}: choose from {', '.join(COMPARISONS)}")

    rows = []
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(SIZES[options.size], Path(folder), options.whole)
        for name in options.names or COMPARISONS:
            module, target = COMPARISONS[name]
            compare = getattr(import_module(f"perf.speed.{module}"), name)
            ours, baseline, note = result = compare(bench)
            ratio = baseline / ours
            print(
                f"{name:<15}{ours:8.2f} s against {baseline:8.2f} s: {ratio:6.2f}x, "
                f"which {'meets' if ratio >= target else 'MISSES'} {target:.3g}x\n{'':15}{note}",
                flush=True,
            )
            rows.append({"name": name, "ratio": ratio} | result._asdict())
            replace_text(options.out, json.dumps(rows, indent=2) + "\n")


if __name__ == "__main__":
    main()
