"""An alert as a page shows it. Its text was written for mail, where links have to be spelled out."""

import re
from typing import Any
from urllib.parse import urlsplit

from firelane_api.console.visits import local
from firelane_api.operations.inbox import Told


def path_of(told: Told) -> str:
    """Without the public URL, which may have changed since or not be the one in use."""
    return local(urlsplit(told["link"] or "")._replace(scheme="", netloc="").geturl(), "")


def for_page(told: Told) -> dict[str, Any]:
    links = re.compile(rf"[\w ]+: {re.escape(told['link'] or '')}( \(.*\))?(\n.*)*")
    paragraphs = [one for one in told["text"].split("\n\n") if not links.fullmatch(one)]
    return {**told, "path": path_of(told), "paragraphs": paragraphs}
