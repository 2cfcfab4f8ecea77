"""The webhook trigger."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, Field, model_validator

from firelane_contracts.model import Model, Name
from firelane_contracts.quantities import Duration, Size
from firelane_contracts.tokens import MISSING, dig

LARGEST_BODY = Size("25MB")
MOST_ITEMS = 10_000

Minting = Literal["native", "github", "gitlab", "hmac", "token"]
"""Schemes whose senders take a secret that we made. The others issue their own."""
Signature = Literal[
    Minting, "standard", "stripe", "slack", "shopify", "twilio", "linear", "paddle", "meta", "none"
]

_SIGNATURE_BY_OPTION = {"hmac": "hmac", "token": "token", "verify_token": "meta"}


def _path(text: str) -> str:
    if "{{" in text or text.startswith("$.") or not all(text.split(".")):
        raise ValueError(f"{text[:40]!r} is not a path into the payload: write it like data.orders.0.id")
    return text


PayloadPath = Annotated[str, AfterValidator(_path)]
HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,100}$")]


class Items(Model):
    """Runs the steps once for each item of the payload."""

    path: PayloadPath | None = None
    """Where the array is. Without it: the payload's elements if it is an array, otherwise the payload."""
    fields: Annotated[dict[str, PayloadPath], Field(min_length=1)] | None = None
    """Each item's new field names, with the path in the item that each comes from. Others are left out."""

    def of(self, payload: Any) -> list[Any]:
        """The items of `payload`. Raises ValueError, saying why, when it has none at the path."""
        items = self._found(payload)
        if len(items) > MOST_ITEMS:
            raise ValueError(f"the payload has {len(items):,} items, and one run takes {MOST_ITEMS:,}")
        if self.fields is None:
            return items
        paths = {name: path.split(".") for name, path in self.fields.items()}
        return [{name: _or_null(dig(item, path)) for name, path in paths.items()} for item in items]

    def _found(self, payload: Any) -> list[Any]:
        if self.path is None:
            return payload if isinstance(payload, list) else [payload]
        found = dig(payload, self.path.split("."))
        if found is MISSING:
            raise ValueError(f"the payload has nothing at {self.path}")
        if not isinstance(found, list):
            raise ValueError(f"what the payload has at {self.path} is not an array")
        return found


def _or_null(value: Any) -> Any:
    return None if value is MISSING else value


class Hmac(Model):
    """An HMAC scheme that has no name of its own here."""

    header: HeaderName
    """The header that holds the signature."""
    prefix: str = ""
    """Text before the signature in that header, such as `sha256=`."""
    algorithm: Literal["sha1", "sha256", "sha512"] = "sha256"
    encoding: Literal["hex", "base64"] = "hex"
    """How the signature is written in the header."""
    signed: str = "{body}"
    """What is signed: `{body}`, with any text, `{timestamp}` and `{id}` around it."""
    timestamp_header: HeaderName | None = None
    """The header that holds `{timestamp}`, in Unix seconds or milliseconds."""
    tolerance: Duration = Duration("5m")
    """How far that time may be from ours."""
    id_header: HeaderName | None = None
    """The header that names a delivery, and holds `{id}`."""

    @model_validator(mode="after")
    def _signs_what_it_checks(self) -> Self:
        if self.signed.count("{body}") != 1:
            raise ValueError("signed must contain {body} once")
        if ("{timestamp}" in self.signed) != (self.timestamp_header is not None):
            raise ValueError("timestamp_header and a {timestamp} in signed go together")
        if "{id}" in self.signed and self.id_header is None:
            raise ValueError("an {id} in signed needs id_header")
        return self


class Token(Model):
    """Where a sender puts the secret itself."""

    header: HeaderName = "Authorization"
    """`Bearer ` before the secret is allowed."""


class RateLimit(Model):
    limit: Annotated[int, Field(ge=1, le=10**9)]
    """Most deliveries accepted in any `period`, over all replicas."""
    period: Duration


class Webhook(Model):
    signature: Signature = "native"
    """How senders prove who they are. With `none` the URL is the only credential."""
    secret: Name | None = None
    """The stored secret that senders sign with. Without it one is minted and shown once."""
    hmac: Hmac | None = None
    """Describes the scheme, for `signature: hmac`."""
    token: Token | None = None
    """Where the secret is sent, for `signature: token`."""
    verify_token: Name | None = None
    """The stored secret that Meta's subscription request must carry."""
    max_body: Size | None = None
    """Up to 25MB. Default: 25MB for github and gitlab, otherwise 1MB."""
    rate_limit: RateLimit | None = None
    """Default: 600,000 a minute, or 1,000 in 24 hours with `signature: none`."""
    items: Items | None = None
    """Runs the steps once for each item of the payload."""

    @property
    def mints_secret(self) -> bool:
        return self.secret is None and self.signature in get_args(Minting)

    @property
    def most_bytes(self) -> int:
        default = LARGEST_BODY if self.signature in ("github", "gitlab") else Size("1MB")
        return (self.max_body or default).bytes

    @property
    def rate(self) -> RateLimit:
        limit, period = (1000, "24h") if self.signature == "none" else (600_000, "1m")
        return self.rate_limit or RateLimit(limit=limit, period=Duration(period))

    @model_validator(mode="after")
    def _options_fit_the_signature(self) -> Self:
        for option in self.given(list(_SIGNATURE_BY_OPTION)):
            if self.signature != _SIGNATURE_BY_OPTION[option]:
                raise ValueError(f"{option} needs signature: {_SIGNATURE_BY_OPTION[option]}")
        if self.signature == "hmac" and self.hmac is None:
            raise ValueError("signature: hmac needs hmac, with at least the header that holds the signature")
        if self.signature == "none" and self.secret:
            raise ValueError("signature: none checks no secret: remove one of the two")
        if self.signature != "none" and not (self.secret or self.mints_secret):
            raise ValueError(
                f"signature: {self.signature} needs secret: the name of the one its sender issued"
            )
        if self.most_bytes > LARGEST_BODY.bytes:
            raise ValueError(f"max_body can be at most {LARGEST_BODY}")
        return self
