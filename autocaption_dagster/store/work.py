"""Each video's result, saved as it ends and kept until its partition is committed."""

import json
from contextlib import suppress

from pydantic import TypeAdapter

from autocaption_dagster.checksum import Damaged, matches_checksum
from autocaption_dagster.store.encoding import to_json
from autocaption_dagster.store.files import Files
from autocaption_dagster.store.layout import place, stems
from autocaption_dagster.store.manifest import Partition
from autocaption_dagster.store.tables import Output

_OUTPUTS = TypeAdapter(Output)


class SavedWork:
    def __init__(self, files: Files) -> None:
        self._files, self._folder = files, files.folder

    def fingerprints(self, partition: Partition) -> set[str]:
        """The fingerprints of the results that are saved whole, but not yet committed."""
        found = set()
        for fingerprint in stems(self._folder.items(f"{place(partition)}work/"), ".json"):
            try:
                self.load(partition, fingerprint)
                found.add(fingerprint)
            except Damaged as damage:
                self._files.warn("%s, so its work is not used.", damage.fault)
        return found

    def load(self, partition: Partition, fingerprint: str) -> Output:
        data = self._folder.read(key := f"{place(partition)}work/{fingerprint}.json")
        if data and matches_checksum(data) is not False:
            with suppress(ValueError):  # Pydantic's own parser refuses half of a surrogate pair.
                return _OUTPUTS.validate_python(json.loads(data))
        raise Damaged(self._folder.address(key), missing=data is None)

    def save(self, partition: Partition, fingerprint: str, output: Output) -> None:
        """Not synced, which takes longer than most stages' work on a video.

        What a power cut damages is done again, as are the replies that the cache loses to it.
        """
        text = to_json(json.dumps(vars(output)))
        self._folder.write(f"{place(partition)}work/{fingerprint}.json", text, sync=False)
