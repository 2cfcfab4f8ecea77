"""Which parts of a mail are its text, its HTML and its attachments."""

import mimetypes
import re
from typing import NamedTuple

from firelane_ingest_email.reading import decoding
from firelane_ingest_email.reading.markup import text_of_html
from firelane_ingest_email.reading.mime import Part

_LONGEST_FILENAME = 255
_UNFIT_FOR_A_NAME = re.compile(r"[\x00-\x1f\x7f/\\]")
_CHARSET = re.compile(r"[\w-]{1,40}", re.ASCII)


class File(NamedTuple):
    filename: str
    content_type: str
    charset: str | None
    data: bytes


class Shown(NamedTuple):
    text: str = ""
    html: str = ""

    def as_text(self) -> str:
        return self.text if self.text.strip() or not self.html else text_of_html(self.html)


def shown_by(part: Part, files: list[File], first: bool = True) -> Shown:
    """What a mail program would show for `part`. Whatever else it holds is added to `files`."""
    if not part.children:
        return _leaf(part, files, first)
    alternatives = part.content_type == "multipart/alternative"
    shown = [shown_by(child, files, first and not place) for place, child in enumerate(part.children)]
    shown = [each for each in shown if each.text or each.html]
    if len(shown) == 1:
        return shown[0]
    if alternatives:  # They come in rising order of preference.
        texts, pages = [each.text for each in shown if each.text], [each.html for each in shown if each.html]
        return Shown("".join(texts[-1:]), "".join(pages[-1:]))
    return Shown("\n".join(each.as_text() for each in shown), "\n".join(e.html for e in shown if e.html))


def _leaf(part: Part, files: list[File], first: bool) -> Shown:
    data, filename = part.data(), part.filename
    # A multipart without its boundary is shown as it is, so that nothing is lost.
    readable = part.content_type.startswith(("text/plain", "text/html", "multipart/"))
    inline = readable and part.headers.token(b"content-disposition") != "attachment"
    if filename or not inline:
        files.append(_file(part, filename, data, len(files) + 1))
    if not inline or (filename and not first):
        return Shown()
    text = decoding.text_of(data, part.charset).removeprefix("\ufeff").replace("\r\n", "\n")
    return Shown(html=text) if part.content_type == "text/html" else Shown(text=text)


def _file(part: Part, filename: str, data: bytes, number: int) -> File:
    # A step may hand the name to something that writes a file, so it must not be a path.
    name = _UNFIT_FOR_A_NAME.sub("_", filename).strip()[-_LONGEST_FILENAME:]
    if not name.strip("."):
        name = f"attachment-{number}{mimetypes.guess_extension(part.content_type) or ''}"
    return File(name, part.content_type, part.charset if _CHARSET.fullmatch(part.charset) else None, data)
