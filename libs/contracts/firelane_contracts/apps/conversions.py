"""Reading an argument's value as its type. Each raises ValueError with what the value must be."""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any
from urllib.parse import parse_qs, unquote

from firelane_contracts.definitions.sending import MAX_RECIPIENTS
from firelane_contracts.tokens import prose

_NUMBER = re.compile(r"[+-]?[0-9]{1,18}(?:\.[0-9]{1,18})?")
_ADDRESS = re.compile(r"[-\w.!#$%&'*+/=?^`{|}~]{1,64}@[\w-]+(?:\.[\w-]+)+")
_NAMED = re.compile(r"([^<>\x00-\x1f]*)<([^<>]*)>")
_PHONE = re.compile(r"\+[1-9][0-9]{6,14}")
_CHANNEL_LINK = re.compile(r"https://[^/\s]+/l/channel/([^/?\s]+)[^?]*\?([^#]*)(?:#.*)?")


def number(value: Any) -> Decimal:
    if not _NUMBER.fullmatch(text := prose(value).strip()):
        raise ValueError("must be a number, such as 12 or 49.50")
    return Decimal(text)


def integer(value: Any) -> int:
    if (exact := number(value)) != int(exact):
        raise ValueError("must be a whole number")
    return int(exact)


def boolean(value: Any) -> bool:
    if (text := prose(value).strip().lower()) not in ("true", "false"):
        raise ValueError("must be true or false")
    return text == "true"


def texts(value: Any) -> list[str]:
    """A list inside the list is a lone token's."""
    if isinstance(value, list):
        return [text for item in value for text in texts(item)]
    return [prose(value)] if prose(value).strip() else []


def mapping(value: Any) -> dict[str, str]:
    """A key whose value is missing is left out, so that it erases nothing."""
    if not isinstance(value, dict):
        raise ValueError("must be a mapping of keys to values")
    return {key: prose(item) for key, item in value.items() if item is not None}


def address(value: Any) -> dict[str, str]:
    text = prose(value).strip()
    named = _NAMED.fullmatch(text[:1000])
    name, bare = (named[1].strip().strip('"'), named[2].strip()) if named else ("", text)
    if len(text) > 1000 or "=?" in bare or not _ADDRESS.fullmatch(bare):
        raise ValueError(f"has {text[:100]!r}, which is not exactly one email address")
    if not name:
        return {"address": bare, "full": bare}
    quoted = re.sub(r'["\\]', r"\\\g<0>", name)
    return {"address": bare, "name": name, "full": f'"{quoted}" <{bare}>'}


def addresses(value: Any) -> list[dict[str, str]]:
    # SendGrid refuses a mail that names an address twice.
    found = {one["address"].lower(): one for one in map(address, texts(value))}
    return _recipients(list(found.values()))


def phones(value: Any) -> list[str]:
    typed = [part for text in texts(value) for part in re.split(r"[,;\n]", text) if part.strip()]
    return _recipients(list(dict.fromkeys(map(_phone, typed))))


def path(value: Any) -> list[str]:
    segments = prose(value).strip().removeprefix("/").split("/")
    if any(segment.strip() in ("", ".", "..") or "\\" in segment for segment in segments):
        raise ValueError('must be names with one / between them, none of them "." or "..", and no backslash')
    return segments


def teams_channel(value: Any) -> dict[str, str]:
    link = _CHANNEL_LINK.fullmatch(prose(value).strip()[:4000].replace("&amp;", "&"))
    if not link or not (team := parse_qs(link[2]).get("groupId")):
        raise ValueError("must be a link to a channel, as Teams copies it: …/l/channel/…?groupId=…")
    return {"team": team[0], "channel": unquote(link[1])}


def file(value: Any) -> dict[str, str]:
    source = {"url": value} if isinstance(value, str) else value
    match source:
        case {"url": str(url)} if len(source) == 1 and url.lower().startswith(("http://", "https://")):
            return {"url": url}
        case {"field": str(field)} if len(source) == 1:
            return {"field": field}
    raise ValueError("must be an http:// or https:// URL, or {field: NAME} for an attachment field")


def _phone(text: str) -> str:
    plain = re.sub(r"[\s().\u2010-\u2015-]", "", text.replace("(0)", ""))
    if not _PHONE.fullmatch(plain):
        raise ValueError(f"has {text.strip()[:40]!r}, which is not a number with + and a country code")
    return plain


def _recipients(found: list[Any]) -> list[Any]:
    if not 0 < len(found) <= MAX_RECIPIENTS:
        raise ValueError(f"must have between 1 and {MAX_RECIPIENTS} recipients, not {len(found)}")
    return found


BY_TYPE: dict[str, Callable[[Any], Any]] = {
    "text": prose,
    "html": prose,
    "slack": prose,
    "integer": integer,
    "number": number,
    "amount": number,
    "boolean": boolean,
    "list": texts,
    "map": mapping,
    "address": address,
    "addresses": addresses,
    "phones": phones,
    "path": path,
    "teams_channel": teams_channel,
    "file": file,
}
