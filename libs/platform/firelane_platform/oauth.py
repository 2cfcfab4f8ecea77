"""Tokens from an OAuth 2 server (RFC 6749): for a refresh token, a client's credentials or a code."""

import asyncio
import contextlib
import hashlib
import ssl
import time
from collections.abc import Mapping
from functools import partial
from urllib.parse import urlencode

from pydantic import BaseModel, Field, ValidationError

from firelane_platform.bus import Message
from firelane_platform.egress.http import BODY, HttpClient, NotSent, OutcomeUnknown, RequestFailed, Response
from firelane_platform.outage import persist
from firelane_platform.service import Parts
from firelane_platform.vault import WrongKey

_TIMEOUT = 30
_HEADERS = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}


class NoToken(Exception):
    """The token URL could not give a token now."""


class GrantRefused(NoToken):
    """A retry would end the same way."""


class _Tokens(BaseModel):
    access_token: str = Field(pattern=r"^[!-~]+$")
    refresh_token: str | None = None
    expires_in: float = 600
    renew_at: float = 0


class _Refusal(BaseModel):
    # Only the code is repeated: a description can quote what was sent.
    error: str = Field(pattern=r"^[a-z_]{1,40}$")


class _Kept(BaseModel):
    type: str = "oauth.tokens"
    version: int = 1
    sealed: str


class AccessTokens:
    """A provider may replace the refresh token at each use and void the one before.

    So the latest tokens are kept, sealed, on a compacted `topic`, and processes take turns to refresh.
    """

    def __init__(self, parts: Parts, topic: str) -> None:
        self._parts = parts
        self._topic = topic
        self._held: dict[str, _Tokens] = {}
        self._rejected: dict[str, str] = {}
        self._renewals: set[asyncio.Task[None]] = set()

    async def get(self, url: str, fields: Mapping[str, str], tls: ssl.SSLContext) -> str:
        """`fields` hold the client and its first refresh token, if any. Raises NoToken and Unavailable."""
        key = _key(url, fields)
        if not self._is_usable(key):
            # A caller that gives up must not strand a refresh token that has just been replaced.
            renewal = asyncio.create_task(self._renew(key, url, fields, tls))
            self._renewals.add(renewal)
            renewal.add_done_callback(self._renewals.discard)
            await asyncio.shield(renewal)
        return self._held[key].access_token

    def reject(self, token: str) -> None:
        """A server would not take `token`, so the next `get` fetches another."""
        self._rejected |= {key: token for key, held in self._held.items() if held.access_token == token}

    def _is_usable(self, key: str) -> bool:
        held = self._held.get(key)
        return bool(held and time.time() < held.renew_at and held.access_token != self._rejected.get(key))

    async def _renew(self, key: str, url: str, fields: Mapping[str, str], tls: ssl.SSLContext) -> None:
        async with self._parts.coordination.lease(key, self._parts.settings.lease_seconds):
            if not self._is_usable(key):
                await self._recall(key)
            if not self._is_usable(key):
                await self._refresh(key, url, fields, tls)

    async def _recall(self, key: str) -> None:
        latest = None
        async for records in self._parts.bus.read(self._topic):
            latest = next((record.value for record in reversed(records) if record.key == key), latest)
        if latest:
            with contextlib.suppress(ValidationError, WrongKey):
                sealed = _Kept.model_validate_json(latest).sealed
                kept = _Tokens.model_validate_json(self._parts.vault.open(sealed))
                if key not in self._held or _issued(kept) > _issued(self._held[key]):
                    self._held[key] = kept

    async def _refresh(self, key: str, url: str, fields: Mapping[str, str], tls: ssl.SSLContext) -> None:
        current = (key in self._held and self._held[key].refresh_token) or fields.get("refresh_token")
        form = {**fields, "grant_type": "client_credentials"}
        if current:
            form |= {"grant_type": "refresh_token", "refresh_token": current}
        tokens = _granted(await _post(self._parts, url, form, tls), ". Store a new refresh token.")
        tokens.refresh_token = tokens.refresh_token or current
        tokens.renew_at = time.time() + _useful_life(tokens)
        self._held[key] = tokens
        self._rejected.pop(key, None)
        kept = _Kept(sealed=self._parts.vault.seal(tokens.model_dump_json()))
        message = Message(self._topic, kept.model_dump_json().encode(), key)
        await persist(partial(self._parts.bus.publish, [message]))


async def redeem(parts: Parts, url: str, fields: Mapping[str, str], tls: ssl.SSLContext) -> str:
    """The refresh token for an authorization code, which `fields` hold with the client. Raises NoToken."""
    tokens = _granted(await _post(parts, url, {**fields, "grant_type": "authorization_code"}, tls))
    if not tokens.refresh_token:
        raise GrantRefused(
            "The OAuth token URL gave no refresh token. Does the scope ask for offline access?"
        )
    return tokens.refresh_token


async def _post(parts: Parts, url: str, form: Mapping[str, str], tls: ssl.SSLContext) -> Response:
    client = HttpClient(parts.settings.egress_allow, tls)
    body = urlencode(form).encode()
    try:
        return await client.request(
            "POST",
            url,
            headers=_HEADERS,
            body=body,
            timeout=_TIMEOUT,
            max_bytes=2**17,
            private_headers=[BODY],
            below=url,
        )
    except RequestFailed as failure:
        kind = NoToken if isinstance(failure, NotSent | OutcomeUnknown) else GrantRefused
        raise kind(f"No OAuth token: {failure}") from None
    finally:
        await client.close()


def _key(url: str, fields: Mapping[str, str]) -> str:
    # The client's secret counts only where it is the grant, so that replacing it keeps a rotated token.
    grant = ascii((url, fields["client_id"], fields.get("refresh_token") or fields["client_secret"]))
    return f"oauth/{hashlib.sha256(grant.encode()).hexdigest()}"


def _useful_life(tokens: _Tokens) -> float:
    return 0.9 * tokens.expires_in


def _issued(tokens: _Tokens) -> float:
    return tokens.renew_at - _useful_life(tokens)


def _granted(response: Response, if_invalid: str = "") -> _Tokens:
    with contextlib.suppress(ValidationError):
        if response.status == 200:
            return _Tokens.model_validate_json(response.body)
    cause = "without a token"
    with contextlib.suppress(ValidationError):
        cause = _Refusal.model_validate_json(response.body).error
    advice = if_invalid if cause == "invalid_grant" else ""
    kind = NoToken if response.status >= 500 or response.status == 429 else GrantRefused
    raise kind(f"The OAuth token URL answered {response.status} {cause}{advice}")
