"""HTTP to one server, such that neither a key nor a frame goes astray.

The `openai` client and httpx spend more on a request than one core has, when 64 slots answer in
200 ms.
"""

import json
import os
import re
from contextlib import aclosing, suppress
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
from pydantic import BaseModel, ValidationError

from autocaption_dagster.errors import UserError
from autocaption_dagster.models.remote.endpoint import key_of, url_of
from autocaption_dagster.models.remote.faults import Fault
from autocaption_dagster.settings.models import ModelSettings

_IDLE_S = 4  # vLLM closes a connection after 5, and a request might cross with that.
_OPENAI_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


class Connection:
    def __init__(self, model: ModelSettings, url: str) -> None:
        self._url, self._key = url.rstrip("/"), key_of(model)
        named = _OPENAI_HEADERS if model.backend == "openai" else {}
        headers = {name: value for name in named if (value := os.environ.get(named[name]))}
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_S),
            headers=headers | {"Authorization": f"Bearer {self._key}"},
            timeout=aiohttp.ClientTimeout(model.timeout_s, sock_connect=model.timeout_s / 2),
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=_proxy(url),
        )

    async def ask[Form: BaseModel](
        self, method: str, path: str, form: type[Form], **options: Any
    ) -> Form:
        answer = await self._exchange(method, f"{self._url}/{path}", **options)
        if isinstance(answer, Fault):
            raise answer  # Out here, the library's error is no longer the context.
        with suppress(ValidationError):
            return form.model_validate_json(answer)
        raise UserError(f"{self._url} does not answer as an OpenAI-compatible server")

    async def aclose(self) -> None:
        await self._session.close()

    async def _exchange(self, method: str, url: str, **options: Any) -> bytes | Fault:
        try:
            async with self._session.request(method, url, allow_redirects=False, **options) as got:
                body = await got.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            unsent = isinstance(
                error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError
            )
            cause = "Request timed out." if isinstance(error, TimeoutError) else "Connection error."
            return Fault(cause, may_be_billed=not unsent)
        status = got.status if got.status >= 300 else _status_inside(body)
        if status is None:
            return body
        error_, said = _error_in(body), body.decode(errors="replace").replace(self._key, "[key]")
        message = str(error_.get("message") or said).replace(self._key, "[key]")
        return Fault(
            f"HTTP {status}: {' '.join(message.split())[:300]}",
            status,
            said,
            f"{error_.get('code')} {error_.get('type')}",
            got.headers.get("retry-after", ""),
        )


def _proxy(url: str) -> str | None:
    """The environment's. aiohttp's own way would also set ~/.netrc against our key."""
    parts, proxies = urlsplit(url), getproxies()
    # A proxy would take a local server's frames off the machine.
    if parts.hostname in ("127.0.0.1", "localhost", "::1") or proxy_bypass(parts.netloc):
        return None
    return proxies.get(parts.scheme) or proxies.get("all")


def _error_in(answer: bytes) -> dict[str, Any]:
    with suppress(ValueError, AttributeError, TypeError):  # It may be any JSON, or none.
        body = json.loads(answer)
        [choice, *_] = body.get("choices") or [{}]
        return {**(choice.get("error") or body.get("error", body))}
    return {}


def _status_inside(answer: bytes) -> int | None:
    """A gateway that has already sent its 200 can report an error only in the body."""
    if b'"error"' not in answer:
        return None
    with suppress(ValueError, AttributeError, TypeError):
        body = json.loads(answer)
        [choice, *_] = body.get("choices") or [{}]
        marked = "error" in (body.get("object"), choice.get("finish_reason"))
        if marked or body.get("error") or choice.get("error"):
            code = str(_error_in(answer).get("code"))
            return int(code) if re.fullmatch(r"[45]\d\d", code) else 502
    return None


class _Offer(BaseModel):
    id: str


class _Offers(BaseModel):
    data: list[_Offer]


async def check_offers(model: ModelSettings) -> None:
    """Lists the server's models, which costs nothing."""
    url = url_of(model)
    async with aclosing(Connection(model.model_copy(update={"timeout_s": 10}), url)) as connection:
        try:
            offers = await connection.ask("GET", "models", _Offers)
        except Fault as fault:
            raise UserError(f"{url} failed: {fault.cause}") from None
    offered = [entry.id.removeprefix("models/") for entry in offers.data]
    # Azure lists base models, and not the deployments that requests name.
    if model.name not in offered and model.backend != "azure":
        raise UserError(f"{url} does not offer {model.name}; it has {', '.join(offered[:10])}")
