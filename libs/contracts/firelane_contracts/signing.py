"""Standard Webhooks: the key in a secret, and signing an outgoing request."""

import base64
import hmac

_PREFIX = "whsec_"


def standard_key(secret: str) -> bytes:
    """After `whsec_` a secret is base64; any other is used as the text that it is. Raises ValueError."""
    return base64_key(secret) if secret.startswith(_PREFIX) else secret.encode()


def base64_key(secret: str) -> bytes:
    """What a secret stands for, with or without its prefix and its padding. Raises ValueError."""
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
