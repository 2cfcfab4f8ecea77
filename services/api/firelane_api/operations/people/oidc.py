"""Signing in through an OpenID Connect provider: the authorization code flow, with PKCE."""

import base64
import hashlib
import hmac
import logging
import secrets
import time
from typing import Any
from urllib.parse import urlencode

from pydantic import BaseModel
from sqlalchemy import Connection, select

from firelane_api.context import Context
from firelane_api.errors import NotFound
from firelane_api.forgery import local
from firelane_api.operations.defined import take_turn
from firelane_api.operations.people import accounts, directory, links, sessions
from firelane_api.operations.people.accounts import Account
from firelane_api.operations.people.provider import Provider, ProviderFault
from firelane_api.operations.people.sessions import Session
from firelane_platform.service import Parts
from firelane_platform.settings import Settings
from firelane_platform.vault import WrongKey
from firelane_store import audit
from firelane_store.schema.organization import users

log = logging.getLogger(__name__)

ATTEMPT_SECONDS = 600
FAILURES = {
    "expired": "That sign-in took too long, or was begun in another browser. Try again.",
    "denied": "Your identity provider did not sign you in.",
    "provider": "Firelane could not confirm the sign-in with your identity provider. Its log has the cause.",
    "unverified": "Your identity provider has not verified your mail address.",
    "uninvited": "You have no account here that this identity may use. Ask an admin to invite you.",
}

_LONGEST_PATH = 1000


class Failed(Exception):
    """Its one argument is a key of FAILURES."""


class Attempt(BaseModel):
    """Kept sealed in the browser that began it."""

    state: str
    nonce: str
    verifier: str
    next: str
    until: float


async def start(context: Context, next: str) -> tuple[str, str]:
    """Where to send the browser, and what it must bring back. Raises Failed."""
    settings = context.parts.settings
    attempt = Attempt(
        state=secrets.token_urlsafe(),
        nonce=secrets.token_urlsafe(),
        verifier=secrets.token_urlsafe(48),
        next=local(next) if len(next) <= _LONGEST_PATH else "/",
        until=time.time() + ATTEMPT_SECONDS,
    )
    challenge = base64.urlsafe_b64encode(hashlib.sha256(attempt.verifier.encode()).digest()).rstrip(b"=")
    query = {
        "response_type": "code",
        "client_id": settings.oidc_client_id,
        "redirect_uri": _redirect_uri(settings),
        "scope": "openid email",
        "state": attempt.state,
        "nonce": attempt.nonce,
        "code_challenge": challenge,
        "code_challenge_method": "S256",
    }
    try:
        url = (await _provider(settings).described()).authorization_endpoint
    except ProviderFault as fault:
        raise _logged(fault) from None
    return f"{url}{'&' if '?' in url else '?'}{urlencode(query)}", context.parts.vault.seal(
        attempt.model_dump_json()
    )


async def finish(context: Context, kept: str, state: str, code: str) -> tuple[Session, str]:
    """The session, and the path that they were on their way to. Raises Failed."""
    settings = context.parts.settings
    provider, attempt = _provider(settings), _attempt(context.parts, kept, state)
    if not code:
        raise Failed("denied")
    try:
        claims = await provider.claims(code, attempt.verifier, attempt.nonce, _redirect_uri(settings))
    except ProviderFault as fault:
        raise _logged(fault) from None
    identity = f"{claims['iss']} {claims['sub']!a}"
    return await context.change(_sign_in, context.parts, identity, _verified_email(claims)), attempt.next


def _provider(settings: Settings) -> Provider:
    if not (settings.oidc_issuer and settings.oidc_client_id):
        raise NotFound("identity provider in", "FIRELANE_OIDC_ISSUER")
    secret = settings.oidc_client_secret and settings.oidc_client_secret.get_secret_value()
    return Provider.at(settings.oidc_issuer, settings.oidc_client_id, secret)


def _redirect_uri(settings: Settings) -> str:
    return f"{settings.public_url}/api/v1/oidc/callback"


def _logged(fault: ProviderFault) -> Failed:
    log.warning("A sign-in by OIDC failed: %s", fault)
    return Failed("provider")


def _attempt(parts: Parts, kept: str, state: str) -> Attempt:
    try:
        attempt = Attempt.model_validate_json(parts.vault.open_once(kept))
    except (WrongKey, ValueError):
        raise Failed("expired") from None
    if attempt.until < time.time() or not hmac.compare_digest(attempt.state.encode(), state.encode()):
        raise Failed("expired")
    return attempt


def _verified_email(claims: dict[str, Any]) -> str:
    # Amazon Cognito writes it as text.
    if claims.get("email_verified") not in (True, "true"):
        raise Failed("unverified")
    try:
        return accounts.address(str(claims.get("email")))
    except ValueError:
        raise Failed("unverified") from None


def _sign_in(connection: Connection, parts: Parts, identity: str, email: str) -> Session:
    take_turn(connection)
    known = connection.execute(select(users).where(users.c.oidc_identity == identity)).first()
    account = known or _joined(connection, parts.settings, identity, email)
    if account.disabled_at:
        raise Failed("uninvited")
    return sessions.begin(connection, parts, account, "oidc")


def _joined(connection: Connection, settings: Settings, identity: str, email: str) -> Account:
    now, account = time.time(), accounts.look_up(connection, email)
    welcome = email.partition("@")[2] in map(str.lower, settings.oidc_join_domains)
    if account is None and welcome:
        account = accounts.create(connection, email, settings.oidc_join_role, now)
        audit.record(connection, email, now, [audit.Change("join", "person", email, {"role": account.role})])
    # Another subject at the same issuer has been given an address that was someone else's.
    if account is None or (account.oidc_identity or "").startswith(identity.partition(" ")[0] + " "):
        raise Failed("uninvited")
    # An API token can make an account for any address, its holder's too.
    if directory.status(account) == "invited" and not (welcome or links.was_issued(connection, account.id)):
        raise Failed("uninvited")
    # Whoever else saw their invitation must not be able to use it now.
    accounts.shut_out(connection, account.id)
    return accounts.alter(connection, account, now, oidc_identity=identity)
