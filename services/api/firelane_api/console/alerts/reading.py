"""An alert as a page shows it. Its text was written for mail, where links have to be spelled out."""

import re
from typing import Any
from urllib.parse import urlsplit

from firelane_api.forgery import local
from firelane_api.operations.inbox import Told

_INSTANT = re.compile(r"(\d{4}-\d\d-\d\d(?:T[\d:.]{8,12}Z| [\d:]{8} UTC))")


def path_of(told: Told) -> str:
    """Without the public URL, which may have changed since or not be the one in use."""
    return local(urlsplit(told["link"] or "")._replace(scheme="", netloc="").geturl(), "")


def for_page(told: Told) -> dict[str, Any]:
    links = re.compile(rf"[\w ]+: {re.escape(told['link'] or '')}( \(.*\))?(\n.*)*")
    paragraphs = [_paragraph(one) for one in told["text"].split("\n\n") if not links.fullmatch(one)]
    return {**told, "path": path_of(told), "paragraphs": paragraphs}


def _paragraph(text: str) -> str | list[str]:
    """What another system said, untouched; or our own words, of which every second piece is a time."""
    if text.startswith("> "):
        return text[2:].replace("\n> ", "\n")
    pieces = _INSTANT.split(text)
    pieces[1::2] = [one.replace(" UTC", "Z").replace(" ", "T") for one in pieces[1::2]]
    return pieces
