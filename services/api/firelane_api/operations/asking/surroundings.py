"""What a model is told that a definition may name. It is only what the caller can reach."""

from collections.abc import Callable
from typing import Any

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.operations import editing
from firelane_api.operations.editing import Reach
from firelane_contracts import apps
from firelane_contracts.definitions import SECTIONS
from firelane_contracts.definitions.automation import Automation
from firelane_contracts.definitions.connections import App
from firelane_contracts.definitions.workflow import Workflow

_MOST_OF_A_KIND = 100
_LONGEST_DESCRIPTION = 200


async def within_reach(context: Context, caller: Caller, project: str) -> Reach:
    """With the definitions of everything that it names."""
    names = (await editing.reach(context, caller, project, ())).names
    return await editing.reach(context, caller, project, {name for some in names.values() for name in some})


def workflow_of(automation: Automation, reach: Reach) -> Workflow | None:
    written = reach.written.get(("workflow", automation.workflow or ""))
    return Workflow.model_validate(written) if written else None


def described(reach: Reach, about: str, screen: Callable[[str], str] = str) -> dict[str, Any]:
    """By section. Of a kind that has very many, those come first that `about` mentions."""
    found: dict[str, Any] = {}
    for kind, names in reach.names.items():
        chosen = sorted(names, key=lambda name: name.lower() not in about.lower())[:_MOST_OF_A_KIND]
        section = next((section for known, section in SECTIONS.items() if known == kind), "secrets")
        details = {name: _detail(kind, reach.written.get((kind, name), {}), screen) for name in chosen}
        found[section] = details if any(details.values()) else chosen
    used = {one["app"] for (kind, _), one in reach.written.items() if kind == "connection"}
    found["apps"] = {name: _actions(name, reach) for name in sorted(used)[:_MOST_OF_A_KIND]}
    return {section: some for section, some in found.items() if some}


def _detail(kind: str, written: dict[str, Any], screen: Callable[[str], str]) -> dict[str, Any]:
    detail = {key: written[key] for key in ("fields", "app") if written.get(key)}
    if written.get("description"):
        detail["description"] = screen(written["description"])[:_LONGEST_DESCRIPTION]
    if kind == "workflow" and written.get("inputs"):
        detail["inputs"] = list(written["inputs"])
    return detail


def _actions(name: str, reach: Reach) -> dict[str, Any]:
    own = reach.written.get(("app", name))
    app = apps.app_of(name, lambda *_: App.model_validate(own) if own else None)
    return {
        action: {
            "does": one.description,
            "with": {key: f"{it.type}{', required' * it.required}" for key, it in one.arguments.items()},
        }
        for action, one in (app.actions if app else {}).items()
    }
