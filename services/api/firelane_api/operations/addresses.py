"""Minting and showing the URLs, addresses and secrets by which senders reach automations."""

import base64
import secrets

from typing_extensions import TypedDict

from firelane_contracts import ids
from firelane_contracts.definitions.trigger import Trigger
from firelane_contracts.entries import Endpoint
from firelane_contracts.rules import Rules
from firelane_platform.service import Parts
from firelane_platform.vault import Vault


class Addresses(TypedDict):
    webhook_url: str | None
    email_address: str | None


def new_endpoint(vault: Vault, trigger: Trigger, rules: Rules) -> Endpoint | None:
    if trigger.webhook:
        token = secrets.token_urlsafe(24)
    elif trigger.email:
        token = f"{rules.email_prefix}-{base64.b32encode(secrets.token_bytes(15)).decode().lower()}"
    else:
        return None
    return Endpoint(lookup=ids.lookup(token), token=vault.seal(token))


def new_secret() -> str:
    """In the form that Standard Webhooks asks for."""
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def shown(parts: Parts, trigger: str, endpoint: Endpoint | None) -> Addresses:
    token = endpoint and parts.vault.open(endpoint.token)
    settings = parts.settings
    return {
        "webhook_url": f"{settings.hooks_base}/hooks/{token}" if token and trigger == "webhook" else None,
        "email_address": f"{token}@{settings.mail_domain}" if token and trigger == "email" else None,
    }
