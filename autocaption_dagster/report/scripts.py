"""Data as scripts: a page on disk may load scripts, but may not fetch."""

import json
from pathlib import Path
from typing import Any


def script(name: str, data: object) -> bytes:
    """JSON in ASCII is data to a script too."""
    return f"var {name} = {json.dumps(data, separators=(',', ':'))};\n".encode()


def read_script(file: Path) -> Any:
    return json.loads(file.read_text().partition("=")[2].rstrip(";\n"))
