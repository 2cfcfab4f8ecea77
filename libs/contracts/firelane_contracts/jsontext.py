"""JSON that carries a payload faithfully: long integers, exact decimals, NUL and lone surrogates.

msgspec does the work at several times the speed. What it refuses goes to simplejson, which takes a lone
surrogate and can say where anything else went wrong.
"""

from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from typing import Any, Self

import msgspec
import simplejson

MAX_DEPTH = 200
MAX_DIGITS = 4300  # Python's own limit on turning an integer into text and back

_SHALLOW = 32
_AS_SQUARE = bytes.maketrans(b"{}", b"[]")
_NOT_MARKS = bytes(byte for byte in range(256) if byte not in b'"[]{}')

_TOO_DEEP = f"the JSON is nested more than {MAX_DEPTH} levels deep"
_TOO_LONG = f"a number has more than {MAX_DIGITS} digits"


class BadJson(ValueError):
    """The text is not JSON, or is past a limit."""


class _Spelled(Decimal):
    """A number that Decimal would spell another way than its sender did, such as 0.0000001 or 1e3."""

    _text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number._text = text
        return number

    def __str__(self) -> str:
        return self._text


def _fraction(text: str) -> Decimal:
    number = Decimal(text)
    if len(text) > MAX_DIGITS or abs(number.adjusted()) > MAX_DIGITS:
        raise BadJson(_TOO_LONG)
    return number if str(number) == text else _Spelled(text)


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, date):
        return value.isoformat()
    raise TypeError(f"{type(value).__name__} cannot be written as JSON")


def _plain_or_spelled(value: object) -> object:
    """msgspec takes no subclass, such as a Duration or a library's own kind of number, by itself."""
    if isinstance(value, Decimal):
        return msgspec.Raw(str(value))
    for base in (str, int, float):
        if isinstance(value, base):
            return base(value)
    return _plain(value)


_fast_decode = msgspec.json.Decoder(float_hook=_fraction).decode
_skim = msgspec.json.Decoder(msgspec.Raw).decode
_fast_encode = msgspec.json.Encoder(enc_hook=_plain_or_spelled, decimal_format="number").encode
_decoder = simplejson.JSONDecoder(parse_float=_fraction, allow_nan=False)
_encoder = simplejson.JSONEncoder(
    ensure_ascii=False, separators=(",", ":"), allow_nan=False, namedtuple_as_object=False, default=_plain
)


def loads(data: bytes | str, *, ours: bool = False) -> Any:
    """Parse JSON; fractions become Decimal. Raises BadJson.

    What is `ours` may be nested deeper, since it wraps a value that was itself at the limit.
    """
    try:
        value = _fast_decode(data)
    except (ValueError, ArithmeticError, RecursionError):
        value = _careful_decode(data)
    # Each level takes two characters.
    suspect = not ours and len(data) > 2 * MAX_DEPTH
    if suspect and not _is_shallow(_utf8(data)) and deeper_than(value, MAX_DEPTH):
        raise BadJson(_TOO_DEEP)
    return value


def is_plainly_valid(data: bytes) -> bool:
    """A cheap look, for a body whose value may never be needed. When it is false, ask `loads`."""
    try:
        _skim(data)
        if not data.isascii():
            data.decode()
    except (ValueError, RecursionError):
        return False
    return _is_shallow(data)


def _is_shallow(data: bytes) -> bool:
    """For valid JSON: true of all but very deep nesting, and found without building a value."""
    if b"\\" in data:
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = data.translate(_AS_SQUARE, _NOT_MARKS)
    if len(marks) <= MAX_DEPTH:
        return True
    brackets = b"".join(marks.replace(b'""', b"").split(b'"')[::2])
    # Each pass takes the innermost level away.
    for _ in range(_SHALLOW):
        brackets = brackets.replace(b"[]", b"")
    return not brackets


def _utf8(data: bytes | str) -> bytes:
    return data.encode(errors="replace") if isinstance(data, str) else data


def _careful_decode(data: bytes | str) -> Any:
    try:
        text = data if isinstance(data, str) else data.decode()
        return _decoder.decode(text.removeprefix("\ufeff"))
    except UnicodeDecodeError as error:
        raise BadJson(f"the text is not valid UTF-8 at byte {error.start}") from None
    except simplejson.JSONDecodeError as error:
        raise BadJson(f"not valid JSON: {error}") from error
    except RecursionError:
        raise BadJson(_TOO_DEEP) from None
    except (ValueError, ArithmeticError):
        raise BadJson(_TOO_LONG) from None


def deeper_than(value: object, most: int) -> bool:
    """Whether dicts and lists are nested in each other more than `most` levels deep."""
    level = [value] if isinstance(value, (dict, list)) else []
    for _ in range(most):
        if not level:
            break
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (dict, list))
        ]
    return bool(level)


def dumps(value: Any) -> bytes:
    """Compact JSON in valid UTF-8."""
    try:
        return _fast_encode(value)
    except UnicodeEncodeError:
        return dumps_strictly(value)


def dumps_strictly(value: Any) -> bytes:
    """For a value that did not come from JSON. It refuses NaN and infinity, which `dumps` writes as null."""
    # Only lone surrogates cannot be encoded, and Python's escape for them is also JSON's.
    return _encoder.encode(value).encode("utf-8", "backslashreplace")


def printable(text: str, most: int = 2000) -> str:
    """At most `most` characters that a Postgres text column and pydantic both accept."""
    safe = text[: most + 1].replace("\0", "\\u0000").encode("utf-8", "backslashreplace").decode()
    return safe if len(safe) <= most else safe[: most - 1] + "…"
