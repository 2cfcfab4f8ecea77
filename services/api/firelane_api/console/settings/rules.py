"""The organization's rules. A form's field is named by its rule's dotted path."""

import json
from collections.abc import Callable
from functools import reduce
from typing import Any

from fastapi import Response

from firelane_api.console.routing import pages
from firelane_api.console.settings.filling import CORRECTABLE, listed_in, whole
from firelane_api.console.visits import TheVisit, Visit
from firelane_api.errors import Refused, unacceptable
from firelane_api.operations import ai_usage, settings
from firelane_contracts.rules import Rules

router = pages()


def _text(typed: str) -> str | None:
    return typed.strip() or None


_READERS: dict[str, Callable[[str], Any]] = {
    "email_prefix": _text,
    "open_email_triggers": bool,
    "agent_email_policy": _text,
    "ai.allowed_domains": listed_in,
    "min_interval": _text,
    "schedules_per_person": whole,
    "run_by_hand": _text,
    "run_now_per_minute": whole,
    "history_days": whole,
    "ai.daily_limit": whole,
    "ai.monthly_budget": whole,
}


@router.get("/settings")
async def form(visit: TheVisit) -> Response:
    return await _form(visit) if visit.caller.is_admin else visit.redirect("/settings/projects")


@router.post("/settings")
async def save(visit: TheVisit) -> Response:
    visit.caller.must_be_admin("change the settings")
    try:
        changes = _changes(visit)
        if "history_days" in changes:
            await _confirm_pruning(visit, changes["history_days"] or Rules().history_days)
        await settings.patch(visit.context, visit.caller, changes)
    except CORRECTABLE as refused:
        return await _form(visit, refused)
    return visit.redirect("/settings", "The rules are saved.")


def _changes(visit: Visit) -> dict[str, Any]:
    """Only what differs from the form as it was shown, so that it undoes no other admin's change."""
    changes: dict[str, Any] = {}
    for path, read in _READERS.items():
        value = read(visit.text(path))
        if json.dumps(value) != visit.text(f"was.{path}") and f"was.{path}" in visit.form:
            section, _, key = path.rpartition(".")
            (changes.setdefault(section, {}) if section else changes)[key] = value
    return changes


async def _confirm_pruning(visit: Visit, days: object) -> None:
    kept = (await settings.read(visit.context, visit.caller)).history_days
    if isinstance(days, int) and 0 < days < kept and not visit.text("prune"):
        raise unacceptable("prune", f"confirm that runs older than {days:,} days are deleted for good")


async def _form(visit: Visit, refused: Refused | None = None) -> Response:
    context, caller = visit.context, visit.caller
    rules = (await settings.read(context, caller)).model_dump(mode="json")
    present = {path: reduce(dict.__getitem__, path.split("."), rules) for path in _READERS}
    return await visit.show(
        "settings/rules.html",
        refused=refused,
        rules=present,
        was={path: visit.text(f"was.{path}") or json.dumps(value) for path, value in present.items()},
        opened=await settings.open_triggers(context, caller),
        usage=await ai_usage.usage(context, caller),
    )
