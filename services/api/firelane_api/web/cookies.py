"""The cookies of a browser, and what a request says of someone who is not signed in."""

from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from fastapi import Request, Response

from firelane_api import forgery
from firelane_api.callers import SESSION_COOKIE
from firelane_api.operations.people.sessions import Session, Visitor
from firelane_platform.settings import Settings

_BROWSER_COOKIE = "firelane_browser"
_YEAR = 365 * 86_400


def visitor(request: Request, settings: Settings) -> Visitor:
    """Raises Forbidden for another site's form, which could sign a browser in as someone else."""
    forgery.refuse_foreign(request, settings.public_url)
    return Visitor(_address(request, settings), request.cookies.get(_BROWSER_COOKIE))


def keep_session(response: Response, settings: Settings, session: Session) -> None:
    keep(response, settings, SESSION_COOKIE, session.token, settings.session_days * 86_400)
    keep(response, settings, _BROWSER_COOKIE, session.browser, _YEAR)


def clear_session(response: Response, settings: Settings) -> None:
    keep(response, settings, SESSION_COOKIE, "", 0)


def keep(response: Response, settings: Settings, name: str, value: str, seconds: float) -> None:
    secure = settings.public_url.lower().startswith("https:")
    response.set_cookie(name, value, int(seconds), secure=secure, httponly=True, samesite="lax")
    response.headers["Cache-Control"] = "no-store"


def _address(request: Request, settings: Settings) -> str:
    """The nearest hop that is not one of our proxies. Anyone may have written those before it."""
    forwarded = ",".join(request.headers.getlist("x-forwarded-for")).split(",")
    address: IPv4Address | IPv6Address | None = None
    for hop in [request.client.host if request.client else "", *reversed(forwarded)]:
        try:
            address = ip_address(hop.strip())
        except ValueError:
            break
        address = getattr(address, "ipv4_mapped", None) or address
        if not any(address in proxy for proxy in settings.http_proxies):
            break
    # One customer of a network holds a whole /64.
    return str(ip_network((address, 64), strict=False) if isinstance(address, IPv6Address) else address)
