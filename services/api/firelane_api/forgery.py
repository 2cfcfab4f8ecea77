"""Refusing requests that another site made a browser send, and redirects that would lead to one."""

import hmac
import re
from urllib.parse import urlsplit

from fastapi import Request

from firelane_api.errors import Forbidden, TooLarge
from firelane_contracts import ids

_SAFE = ("GET", "HEAD", "OPTIONS")
_FORMS = ("application/x-www-form-urlencoded", "multipart/form-data")
_MOST_FORM_BYTES = 26 * 2**20
_MOST_FIELDS = 20_000
# Browsers read a backslash as a slash and drop tabs and line breaks, so `/\t/host` would leave the site.
_LOCAL = re.compile(r"/(?![/\\])[!-\[\]-~]*")


def local(target: str | None, otherwise: str = "/") -> str:
    """`target` if it is a path on this site."""
    return target if target and _LOCAL.fullmatch(target) else otherwise


def token_for(session: str) -> str:
    return ids.lookup(f"csrf {session}")


async def refuse_forged(request: Request, expected: str, public_url: str) -> None:
    if request.method in _SAFE:
        return
    refuse_foreign(request, public_url)
    sent = request.headers.get("x-csrf-token") or await _form_field(request)
    if not hmac.compare_digest(ids.lookup(sent), ids.lookup(expected)):
        raise Forbidden("The request lacks this session's CSRF token. Load the page again, and retry.")


def refuse_foreign(request: Request, public_url: str) -> None:
    if request.method not in _SAFE and _is_foreign(request, public_url):
        raise Forbidden("The request came from another site.")


def _is_foreign(request: Request, public_url: str) -> bool:
    # First, since under some referrer policies a page's own forms send `Origin: null`.
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    ours = (request.headers.get("host"), urlsplit(public_url).netloc or None)
    return origin is not None and origin.partition("://")[2] not in ours


async def _form_field(request: Request) -> str:
    declared = request.headers.get("content-length", "")
    if not (request.headers.get("content-type", "").startswith(_FORMS) and declared.isdecimal()):
        return ""
    if int(declared) > _MOST_FORM_BYTES:
        raise TooLarge(f"A form may have at most {_MOST_FORM_BYTES // 2**20} MB.")
    # The request keeps both, for the route to read again.
    await request.body()
    form = await request.form(max_fields=_MOST_FIELDS, max_part_size=_MOST_FORM_BYTES)
    return str(form.get("csrf", ""))
