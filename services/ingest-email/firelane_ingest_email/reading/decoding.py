"""Transfer encodings, character sets and encoded words, read as leniently as mail programs read them."""

import binascii
import codecs
import re
import string
from itertools import groupby

_NOT_BASE64 = bytes(set(range(256)) - set(f"{string.ascii_letters}{string.digits}+/=".encode()))
_WORD = r"=\?([^?\s*]+)(?:\*[^?\s]*)?\?([bBqQ])\?([^?]*)\?="
_ONE_WORD = re.compile(_WORD)
_ADJACENT_WORDS = re.compile(rf"{_WORD}(?:\s*{_WORD})*")
_PADDED_LINE_END = re.compile(rb"(?<![ \t])[ \t]++(?=\r?\n)")
_LABELS = {"windows-874": "cp874", "iso-8859-8-i": "iso8859-8", "x-sjis": "cp932", "x-gbk": "gb18030"}
# Senders name the narrow set and use characters of the wide one.
_WIDER = {
    "ascii": "utf-8",
    "iso8859-1": "cp1252",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "euc_kr": "cp949",
    "shift_jis": "cp932",
    "iso2022_jp": "iso2022_jp_ext",
}
_NOT_CHARSETS = frozenset({"punycode", "idna", "unicode-escape", "raw-unicode-escape", "undefined"})


def text_of(data: bytes, charset: str) -> str:
    """An unknown or missing charset is read as UTF-8."""
    try:
        name = codecs.lookup(_LABELS.get(charset.lower(), charset[:40])).name
        return data.decode("utf-8" if name in _NOT_CHARSETS else _WIDER.get(name, name), "replace")
    except (LookupError, ValueError):
        return data.decode(errors="replace")


def bytes_of(data: bytes, transfer_encoding: str) -> bytes:
    if transfer_encoding == "base64":
        return _base64(data)
    if transfer_encoding == "quoted-printable":
        return binascii.a2b_qp(_PADDED_LINE_END.sub(b"", data))
    return data


def words(value: str) -> str:
    """A header's text with its RFC 2047 words decoded."""
    return _ADJACENT_WORDS.sub(_decode_words, value) if "=?" in value else value


def _decode_words(adjacent: re.Match[str]) -> str:
    # Some senders split a character between two words, so the bytes are joined first.
    runs = groupby(_ONE_WORD.findall(adjacent[0]), key=lambda word: str(word[0]).lower())
    return "".join(text_of(b"".join(_word(*word[1:]) for word in run), charset) for charset, run in runs)


def _word(encoding: str, text: str) -> bytes:
    data = text.encode()
    return _base64(data) if encoding in "bB" else binascii.a2b_qp(data, header=True)


def _base64(data: bytes) -> bytes:
    """Padding may be missing, or stand in the middle where a sender encoded piece by piece."""
    decoded = bytearray()
    for piece in re.finditer(rb"[^=]+", data.translate(None, _NOT_BASE64)):
        digits = piece[0]
        decoded += binascii.a2b_base64((digits[:-1] if len(digits) % 4 == 1 else digits) + b"==")
    return bytes(decoded)
