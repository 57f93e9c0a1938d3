"""Where the store keeps each thing.

format.json
tables/<table>/<partition>/current.json         the manifest that readers follow
tables/<table>/<partition>/<version>.parquet    immutable, beside its own <version>.json
tables/<table>/<partition>/work/                results that wait for a commit
adapters/<fingerprint>/
signatures/videos/<video>.parquet               thumbnails and hashes, to find near-copies by
signatures/hashes/<batch>.parquet               a batch's hashes again, in one file
<log>/<id>.parquet                              model_calls, people's reviews, and what is forgotten
copies/<log>/<id>.parquet                       the same again, since nothing can rebuild them
damaged/                                        what a run has replaced, and not deleted
"""

from collections.abc import Iterable
from pathlib import PurePosixPath

from autocaption_dagster.storage.folder import Item
from autocaption_dagster.store.manifest import Partition

COPIES = "copies/"


def place(partition: Partition) -> str:
    return f"tables/{partition.table}/{partition.key}/"


def stems(items: Iterable[Item], suffix: str) -> list[str]:
    keys = (PurePosixPath(item.key) for item in items)
    return [key.stem for key in keys if key.suffix == suffix and not key.name.startswith(".")]
