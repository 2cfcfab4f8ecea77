"""What Twilio signs: the URL, then a form's fields. Any other body is bound by its hash in the query."""

import hashlib
from collections.abc import Iterator
from urllib.parse import urlsplit

from firelane_contracts import payloads
from firelane_contracts.body_formats import FORM
from firelane_ingest_webhook.answers import bad_signature
from firelane_ingest_webhook.request import Request


def messages(request: Request, base_url: str) -> Iterator[bytes]:
    query = request.query_text and f"?{request.query_text}"
    fields = _fields(request)
    return (f"{base}{request.path}{query}{fields}".encode() for base in _spellings(base_url))


def algorithm(request: Request) -> str:
    settings = request.headers.get("x-twilio-webhooks-signature-settings", "")
    return "sha256" if "algorithm=hmac_sha256" in settings.lower() else "sha1"


def _fields(request: Request) -> str:
    if claimed := request.query.get("bodySHA256"):
        if claimed != hashlib.sha256(request.data).hexdigest():
            raise bad_signature("The bodySHA256 in the query does not match the body.")
        return ""
    if request.data and request.media_type != FORM:
        raise bad_signature("A body that is not a form needs bodySHA256 in the query.")
    try:
        fields = payloads.form_fields(request.data.decode(errors="replace"))
    except payloads.BadPayload as error:
        raise bad_signature(f"The signature cannot be checked: {error}.") from None
    return "".join(name + value for name in sorted(fields) for value in sorted(set(fields[name])))


def _spellings(base_url: str) -> list[str]:
    """Twilio signs some requests with the port and some without."""
    parts = urlsplit(base_url)
    host = parts.netloc.rpartition(":")[0] if parts.port else parts.netloc
    port = parts.port or (443 if parts.scheme == "https" else 80)
    return [parts._replace(netloc=netloc).geturl() for netloc in (host, f"{host}:{port}")]
