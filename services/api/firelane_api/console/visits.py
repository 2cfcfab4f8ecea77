"""What a page is given, and the two ways it answers: by showing a template or by redirecting."""

from typing import Annotated, Any, Literal, get_args
from urllib.parse import parse_qsl, urlencode, urlsplit

from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.datastructures import FormData

from firelane_api.callers import Caller
from firelane_api.console import templating
from firelane_api.context import Context
from firelane_api.errors import Refused, Unacceptable
from firelane_api.forgery import local
from firelane_api.operations import inbox
from firelane_api.operations.paging import Window

Tone = Literal["good", "info", "warn", "bad"]

_FLASH = "firelane_flash"
_FLASH_CHARACTERS = 300
_PAGE_ITEMS = 50


class Visit:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.context: Context = request.app.state.context
        self.form = FormData()
        self.refused: Refused | None = None
        self.unread = 0

    @property
    def caller(self) -> Caller:
        caller: Caller = self.request.state.caller
        return caller

    @property
    def signed_in(self) -> bool:
        return hasattr(self.request.state, "caller")

    @property
    def window(self) -> Window:
        return Window(_PAGE_ITEMS, self.request.query_params.get("cursor"))

    @property
    def errors(self) -> dict[str, str]:
        """What is wrong with each field of a refused form, by its dotted path."""
        problems = self.refused.problems if isinstance(self.refused, Unacceptable) else ()
        return {".".join(map(str, problem.path)): problem.message for problem in problems}

    @property
    def flash(self) -> dict[str, str]:
        """The `text`, `tone` and `link` that the redirect to this page left."""
        found = dict(parse_qsl(self.request.cookies.get(_FLASH, "")))
        known = found.get("text") and found.get("tone") in get_args(Tone)
        return found | {"link": local(found.get("link"), "")} if known else {}

    def text(self, field: str) -> str:
        """As it was typed, but for the CRLF that browsers make of every line break."""
        value = self.form.get(field)
        return value.replace("\r\n", "\n") if isinstance(value, str) else ""

    def choice(self, field: str) -> bool | None:
        """A `yes` or a `no`, which may be left open."""
        return {"yes": True, "no": False}.get(self.text(field))

    def url_with(self, **changes: Any) -> str:
        """This page's URL with other query parameters. None removes one."""
        kept = [pair for pair in self.request.query_params.multi_items() if pair[0] not in changes]
        query = urlencode([*kept, *(pair for pair in changes.items() if pair[1] is not None)])
        return self.request.url.path + (f"?{query}" if query else "")

    async def show(self, template: str, /, *, refused: Refused | None = None, **values: Any) -> Response:
        """With `refused`, the form comes back as it was filled in, with each error beside its field."""
        self.refused = refused
        if self.signed_in:
            self.unread = await inbox.unread(self.context, self.caller)
        return self.render(template, refused.status if refused else 200, values)

    def render(self, template: str, status: int, values: dict[str, Any]) -> Response:
        response = HTMLResponse(templating.render(template, self, values), status)
        if _FLASH in self.request.cookies and "x-live" not in self.request.headers:
            response.delete_cookie(_FLASH)
        return response

    def redirect(self, to: str, flash: str = "", tone: Tone = "good", link: str = "") -> Response:
        response = RedirectResponse(local(to), 303)
        if flash:
            message = urlencode({"text": flash[:_FLASH_CHARACTERS], "tone": tone, "link": link})
            response.set_cookie(_FLASH, message, max_age=60, httponly=True)
        return response

    def back(self, flash: str = "", tone: Tone = "good", link: str = "") -> Response:
        """To the page that the form was on."""
        return self.redirect(self.came_from, flash, tone, link)

    @property
    def came_from(self) -> str:
        try:
            referer = urlsplit(self.request.headers.get("referer", ""))
        except ValueError:
            return "/"
        return local(referer._replace(scheme="", netloc="").geturl())


async def _visit(request: Request) -> Any:
    return request.state.visit


TheVisit = Annotated[Visit, Depends(_visit)]
