"""A prefix of an S3 bucket. Commits and locks rest on conditional puts."""

import errno
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from email.utils import parsedate_to_datetime
from io import BufferedIOBase
from pathlib import Path
from threading import Event, Thread
from typing import Any, Protocol
from uuid import uuid4

from botocore.exceptions import BotoCoreError, ClientError

from autocaption_dagster.errors import UserError
from autocaption_dagster.files import replacing
from autocaption_dagster.progress import log
from autocaption_dagster.storage.folder import Item

LEASE_S = 60.0  # A lock that goes this long without being renewed is free.
_ONE_FILE = {
    "NoSuchKey": (errno.ENOENT, "No such file"),
    "InvalidObjectState": (errno.EACCES, "it is archived, and must be restored first"),
}
_OVERTAKEN = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")


@contextmanager
def explained(address: str) -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        if _code(error) in _ONE_FILE:
            raise OSError(*_ONE_FILE[_code(error)], address) from None
        raise UserError(f"cannot use {address}: {' '.join(str(error).split())}") from None


def _code(error: Exception) -> str:
    return error.response["Error"].get("Code", "") if isinstance(error, ClientError) else ""


class Connection(Protocol):
    @property
    def client(self) -> Any:
        """boto3's client, made at its first use."""


class S3Folder:
    def __init__(self, connection: Connection, address: str, copies: Path) -> None:
        self._bucket, _, prefix = address.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix.removesuffix('/')}/" if prefix else ""
        self._connection, self.root = connection, copies

    def address(self, key: str) -> str:
        return f"s3://{self._bucket}/{self._prefix}{key}"

    def items(self, prefix: str, *, deep: bool = True) -> list[Item]:
        return sorted(
            Item(found["Key"].removeprefix(self._prefix), size, f"{size}:{found['ETag']}")
            for found in self._listing(prefix, "Contents", deep)
            if not found["Key"].endswith("/")
            for size in [found["Size"]]
        )

    def folders(self, prefix: str) -> list[str]:
        below = self._listing(prefix, "CommonPrefixes", deep=False)
        return sorted(found["Prefix"].split("/")[-2] for found in below)

    @contextmanager
    def open(self, key: str) -> Iterator[BufferedIOBase]:
        with (
            explained(self.address(key)),
            closing(self._connection.client.get_object(**self._at(key))["Body"]) as body,
        ):
            yield body

    def read(self, key: str) -> bytes | None:
        return self._get(key)[0]

    def fetch(self, key: str, *, again: bool = False) -> Path:
        if not (copy := self.root / key).exists() or again:
            try:
                with self.open(key) as body, replacing(copy) as draft, draft.open("wb") as file:
                    shutil.copyfileobj(body, file)
            except FileNotFoundError:
                copy.unlink(missing_ok=True)
        return copy

    def write(self, key: str, data: bytes, *, sync: bool = True) -> None:
        with explained(self.address(key)):
            self._connection.client.put_object(**self._at(key), Body=data)
        (self.root / key).unlink(missing_ok=True)

    def swap(self, key: str, old: bytes | None, new: bytes) -> bool:
        found, tag, _ = self._get(key)
        return found == old and self._put_if(key, tag, new)

    def delete(self, key: str) -> None:
        with explained(self.address(key)):
            self._connection.client.delete_object(**self._at(key))
        (self.root / key).unlink(missing_ok=True)

    @contextmanager
    def lock(
        self, key: str, waiting_for: str, before_waiting: Callable[[], None] | None = None
    ) -> Iterator[None]:
        """A lease, which a thread renews. A holder that lost it cannot commit over its heir."""
        token, ended = uuid4().hex.encode(), Event()
        if not self._take(key, token):
            log.info("Waiting for another run to finish with %s", waiting_for)
            if before_waiting:
                before_waiting()
            while not self._take(key, token):
                time.sleep(LEASE_S / 60)

        def renew() -> None:
            nonlocal token
            while not ended.wait(LEASE_S / 6):
                # New bytes each time, so that a takeover that read the old ones fails.
                with suppress(UserError):
                    if self.swap(key, token, renewed := uuid4().hex.encode()):
                        token = renewed

        renewing = Thread(target=renew, daemon=True)
        renewing.start()
        try:
            yield
        finally:
            ended.set()
            renewing.join()
            with suppress(UserError):  # It will lapse.
                self.swap(key, token, b"")

    def is_locked(self, key: str) -> bool:
        return self._lease(key)[0]

    def _take(self, key: str, token: bytes) -> bool:
        held, tag = self._lease(key)
        return not held and self._put_if(key, tag, token)

    def _lease(self, key: str) -> tuple[bool, str | None]:
        holder, tag, age_s = self._get(key)
        return bool(holder) and age_s < LEASE_S, tag

    def _get(self, key: str) -> tuple[bytes | None, str | None, float]:
        """The bytes, their tag, and their age by the server's own clock."""
        with suppress(FileNotFoundError), explained(self.address(key)):
            reply = self._connection.client.get_object(**self._at(key))
            now = parsedate_to_datetime(reply["ResponseMetadata"]["HTTPHeaders"]["date"])
            age = now - reply["LastModified"]
            return reply["Body"].read(), reply["ETag"], age.total_seconds()
        return None, None, 0

    def _put_if(self, key: str, tag: str | None, data: bytes) -> bool:
        condition = {"IfMatch": tag} if tag else {"IfNoneMatch": "*"}
        with explained(self.address(key)):
            try:
                self._connection.client.put_object(**self._at(key), Body=data, **condition)
            except ClientError as error:
                if _code(error) not in _OVERTAKEN:
                    raise
                return self.read(key) == data  # A retried put is refused because of itself.
        return True

    def _listing(self, prefix: str, part: str, deep: bool) -> Iterator[dict[str, Any]]:
        asked = {"Prefix": self._prefix + prefix} | ({} if deep else {"Delimiter": "/"})
        with explained(self.address(prefix)):
            pages = self._connection.client.get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=self._bucket, **asked):
                yield from page.get(part, [])

    def _at(self, key: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + key}
