"""Transfer encodings, character sets and encoded words, read as leniently as mail programs read them."""

import binascii
import re
import string
from encodings import normalize_encoding
from encodings.aliases import aliases
from itertools import groupby

_NOT_BASE64 = bytes(set(range(256)) - set(f"{string.ascii_letters}{string.digits}+/=".encode()))
_WORD = r"=\?([^?\s*]+)(?:\*[^?\s]*)?\?([bBqQ])\?([^?]*)\?="
_ONE_WORD = re.compile(_WORD)
_ADJACENT_WORDS = re.compile(rf"{_WORD}(?:\s*{_WORD})*")
_PADDED_LINE_END = re.compile(rb"(?<![ \t])[ \t]++(?=\r?\n)")
# Only these names are looked up: Python would try to import, and then remember, any that a sender made up.
_CODECS = {
    **{codec: codec for codec in (*aliases.values(), "cp874", "koi8_u")},
    **aliases,
    "windows_874": "cp874",
    "iso_8859_8_i": "iso8859_8",
    "windows_31j": "cp932",
    "gb_2312_80": "gbk",
    "cp_850": "cp850",
}
# Senders name the narrow set and use characters of the wide one.
_WIDER = {
    "ascii": "utf_8",
    "latin_1": "cp1252",
    "iso8859_9": "cp1254",
    "tis_620": "cp874",
    "big5": "cp950",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "euc_kr": "cp949",
    "shift_jis": "cp932",
    "iso2022_jp": "iso2022_jp_ext",
}


def text_of(data: bytes, charset: str) -> str:
    """An unknown or missing charset is read as UTF-8."""
    label = normalize_encoding(charset[:40].lower())
    codec = _CODECS.get(label) or _CODECS.get(label.removeprefix("x_"), "utf_8")
    try:
        return data.decode(_WIDER.get(codec, codec), "replace")
    # It is no character set, such as zlib, or its codec gives up, as that of ISO-2022-JP-2 can.
    except (LookupError, RuntimeError):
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
