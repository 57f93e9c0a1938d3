"""Caption benchmarks and better captioners from unlabelled videos."""

import os

# TRL and the hub client both read this. Dagster's switch is in each home's dagster.yaml.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# Arrow's own allocator keeps what it frees, and so made memory grow with the batch.
os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
