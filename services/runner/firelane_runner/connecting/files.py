"""The file that an action uploads."""

import re
from collections.abc import Mapping
from email.message import EmailMessage
from urllib.parse import unquote

from firelane_platform.egress.http import NotSent, OutcomeUnknown, RequestFailed, Response
from firelane_platform.mail import Attachment
from firelane_runner.steps import saving
from firelane_runner.steps.call import Call, StepFailed

MOST_BYTES = 50 * 2**20
_TIMEOUT_SECONDS = 120
_MEDIA_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+(?:; ?charset=[\w-]+)?", re.ASCII)


async def load(call: Call, source: Mapping[str, str]) -> Attachment:
    file = await (
        _fetch(call, source["url"]) if "url" in source else saving.newest_file(call, source["field"])
    )
    # It goes into a header, and came from whoever sent the file.
    kind = _MEDIA_TYPE.match(file.content_type)
    return Attachment(file.filename, kind[0] if kind else "application/octet-stream", file.data)


async def _fetch(call: Call, url: str) -> Attachment:
    try:
        response = await call.tools.http.request(
            "GET", url, headers={}, body=None, timeout=call.timeout(_TIMEOUT_SECONDS), max_bytes=MOST_BYTES
        )
    except RequestFailed as failure:
        passing = isinstance(failure, NotSent | OutcomeUnknown)
        message = f"The file could not be fetched: {failure}"
        raise StepFailed(message, "not_processed" if passing else "never") from None
    if response.status != 200:
        passing = response.status == 429 or response.status >= 500
        message = f"The file could not be fetched: its URL answered {response.status}"
        raise StepFailed(message, "not_processed" if passing else "never")
    return Attachment(_name(url, response), response.headers.get("content-type", ""), response.body)


def _name(url: str, response: Response) -> str:
    headers = EmailMessage()
    headers["content-disposition"] = " ".join(response.headers.get("content-disposition", "")[:2000].split())
    last = re.split("[?#]", url)[0].split("/")[3:][-1:]
    return headers.get_filename() or unquote("".join(last)) or "file"
