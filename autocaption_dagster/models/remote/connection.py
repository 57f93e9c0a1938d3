"""HTTP to one server, such that neither a key nor a frame goes astray.

The `openai` client spends more on a request than one core has when 64 slots answer in 200 ms.
"""

import os
from contextlib import aclosing, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlsplit

import httpx2
from pydantic import BaseModel, ValidationError

from autocaption_dagster.errors import UserError
from autocaption_dagster.models.remote.endpoint import key_of, url_of
from autocaption_dagster.settings.models import ModelSettings

Form = TypeVar("Form", bound=BaseModel)
_OPENAI_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


@dataclass
class Fault(Exception):
    """A request that failed. Nothing here holds the key, which some servers quote back."""

    cause: str  # One line.
    status: int | None = None  # None if no answer came.
    said: str = ""  # The whole answer.
    kinds: str = ""  # Its error's `code` and `type`.
    retry_after: str = ""
    may_be_billed: bool = False  # It timed out or broke off, so it may have been served.


class Connection:
    def __init__(self, model: ModelSettings, url: str) -> None:
        self._url, self._key = url.rstrip("/"), key_of(model)
        named = _OPENAI_HEADERS if model.backend == "openai" else {}
        headers = {name: value for name in named if (value := os.environ.get(named[name]))}
        # A proxy from the environment would take a local server's frames off the machine.
        remote = urlsplit(url).hostname not in ("127.0.0.1", "localhost", "::1")
        self._new_client = partial(
            httpx2.AsyncClient,
            headers=headers | {"Authorization": f"Bearer {self._key}"},
            timeout=model.timeout_s,
            verify=httpx2.create_ssl_context(trust_env=remote),
            trust_env=remote,
            follow_redirects=False,
        )
        # A client for each request in flight, since a pool polls all its sockets at every request.
        self._idle: list[httpx2.AsyncClient] = []

    async def ask(self, method: str, path: str, form: type[Form], **options: Any) -> Form:
        answer = await self._exchange(method, f"{self._url}/{path}", **options)
        if isinstance(answer, Fault):
            raise answer  # Out here, the library's error is no longer the context.
        with suppress(ValidationError):
            return form.model_validate_json(answer)
        raise UserError(f"{self._url} does not answer as an OpenAI-compatible server")

    async def aclose(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()

    async def _exchange(self, method: str, url: str, **options: Any) -> bytes | Fault:
        client = self._idle.pop() if self._idle else self._new_client()
        try:
            response = await client.request(method, url, **options)
        except httpx2.RequestError as error:
            late = isinstance(error, httpx2.TimeoutException)
            unsent = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
            cause = "Request timed out." if late else "Connection error."
            return Fault(cause, may_be_billed=not unsent)
        finally:
            self._idle.append(client)
        if response.is_success:
            return response.content
        error_, said = _error_in(response), response.text.replace(self._key, "[key]")
        message = str(error_.get("message") or said).replace(self._key, "[key]")
        return Fault(
            f"HTTP {response.status_code}: {' '.join(message.split())[:300]}",
            response.status_code,
            said,
            f"{error_.get('code')} {error_.get('type')}",
            response.headers.get("retry-after", ""),
        )


def _error_in(response: httpx2.Response) -> dict[str, Any]:
    with suppress(ValueError, AttributeError, TypeError):  # It may be any JSON, or none.
        body = response.json()
        return {**body.get("error", body)}
    return {}


class _Offer(BaseModel):
    id: str


class _Offers(BaseModel):
    data: list[_Offer]


async def check_offers(model: ModelSettings) -> None:
    """Lists the server's models, which costs nothing."""
    url = url_of(model)
    async with aclosing(Connection(model, url)) as connection:
        try:
            offers = await connection.ask("GET", "models", _Offers, timeout=10)
        except Fault as fault:
            raise UserError(f"{url} failed: {fault.cause}") from None
    offered = [entry.id.removeprefix("models/") for entry in offers.data]
    # Azure lists base models, and not the deployments that requests name.
    if model.name not in offered and model.backend != "azure":
        raise UserError(f"{url} does not offer {model.name}; it has {', '.join(offered[:10])}")
