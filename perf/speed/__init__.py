"""Each stage against the usual way of doing it. See docs/performance.md."""

import sys
from pathlib import Path

# The scripted server and the models with random weights are the tests'.
sys.path.append(str(Path(__file__).parents[2] / "tests"))
