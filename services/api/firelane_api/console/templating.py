"""Jinja, with everything escaped."""

from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, Environment, FileSystemLoader, PrefixLoader, StrictUndefined

from firelane_api.console import assets, wording

# Macros do not see a template's values, and forms need the visit's CSRF token and errors.
_visit: ContextVar[Any] = ContextVar("visit")


@cache
def _environment() -> Environment:
    packages = {name: FileSystemLoader(folder) for name, folder in assets.folders("templates").items()}
    environment = Environment(
        loader=ChoiceLoader(
            [FileSystemLoader(Path(__file__).with_name("templates")), PrefixLoader(packages)]
        ),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(wording.FILTERS)
    environment.globals.update(static=assets.url, this_visit=_visit.get)
    environment.globals["ui"] = environment.get_template("ui.html").module
    return environment


def render(template: str, visit: Any, values: dict[str, Any]) -> bytes:
    token = _visit.set(visit)
    try:
        # Not `caller`, which Jinja keeps for itself inside a call block.
        me = visit.caller if visit.signed_in else None
        page = _environment().get_template(template).render({"visit": visit, "me": me, **values})
    finally:
        _visit.reset(token)
    # A payload may hold half a surrogate pair, which UTF-8 cannot write.
    return page.encode(errors="replace")
