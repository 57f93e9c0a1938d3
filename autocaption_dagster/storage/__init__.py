"""Folders on this machine or on S3, behind one interface."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from autocaption_dagster.hashing import digest
from autocaption_dagster.settings.operation import S3Settings
from autocaption_dagster.storage.folder import Folder
from autocaption_dagster.storage.local import LocalFolder

Connect = Callable[[S3Settings], Any]


def on_s3(address: str) -> bool:
    return address.startswith("s3://")


def boto3_client(settings: S3Settings) -> Any:
    import boto3

    session = boto3.Session(profile_name=settings.profile_name, region_name=settings.region_name)
    return session.client("s3", endpoint_url=settings.endpoint_url)


class Storage:
    """Opens addresses. Nothing of S3 is imported or contacted until one of them is on it."""

    def __init__(self, settings: S3Settings, cache: Path, connect: Connect = boto3_client) -> None:
        self._settings, self.cache, self._connect = settings, cache, connect

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process connects for itself."""
        return Storage, (self._settings, self.cache, self._connect)

    def folder(self, address: str) -> Folder:
        if not on_s3(address):
            return LocalFolder(Path(address))
        from autocaption_dagster.storage.s3 import S3Folder

        copies = self.cache / "s3" / digest(self._settings.endpoint_url, address)
        return S3Folder(self, address, copies)

    def file(self, address: str) -> tuple[Folder, str]:
        """A file's folder, and its key there."""
        parent, _, name = address.rpartition("/")
        return self.folder(f"{parent}/"), name

    @cached_property
    def client(self) -> Any:
        from autocaption_dagster.storage.s3 import explained

        with explained("S3"):
            return self._connect(self._settings)
