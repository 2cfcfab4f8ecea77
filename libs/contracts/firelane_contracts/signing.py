"""Signing an outgoing request as a Standard Webhook."""

import base64
import hmac

_PREFIX = "whsec_"


def standard_key(secret: str) -> bytes:
    """After `whsec_` a secret is base64; any other is used as the text that it is. Raises ValueError."""
    if not secret.startswith(_PREFIX):
        return secret.encode()
    try:
        return base64.b64decode(secret.removeprefix(_PREFIX) + "==")
    except ValueError:
        raise ValueError(f"a signing secret that starts with {_PREFIX} must go on in base64") from None


def standard_headers(secret: str, message_id: str, timestamp: float, body: bytes) -> dict[str, str]:
    signed = f"{message_id}.{int(timestamp)}.".encode() + body
    signature = base64.b64encode(hmac.digest(standard_key(secret), signed, "sha256")).decode()
    return {
        "webhook-id": message_id,
        "webhook-timestamp": str(int(timestamp)),
        "webhook-signature": f"v1,{signature}",
    }
