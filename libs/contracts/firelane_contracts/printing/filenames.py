"""A file's name that any mail program and file system takes as a name and nothing more."""

import re
import unicodedata

_MOST_BYTES = 150
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


def pdf_name(wanted: str) -> str:
    text = unicodedata.normalize("NFC", " ".join(wanted[: 10 * _MOST_BYTES].split()))
    # Mail programs decode `=?…?=`, and a right-to-left override would hide the real ending.
    text = "".join("-" if mark in '/\\:*?"<>|' else mark for mark in text if mark.isprintable())
    stem = re.sub(r"(?i)\.pdf$", "", text).encode()[:_MOST_BYTES].decode(errors="ignore").strip(" .-")
    return f"{'_' if _DEVICE.match(stem) else ''}{stem or 'document'}.pdf"
