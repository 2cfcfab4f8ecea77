"""Fields whose shape another definition gives: a workflow's inputs, and the arguments of an app's action."""

from typing import Any

from firelane_api.console.editor import wording
from firelane_api.console.editor.shapes import Schema, Shape
from firelane_contracts import apps
from firelane_contracts.definitions.apps import Action, App
from firelane_contracts.definitions.arguments import Argument
from firelane_contracts.definitions.workflow import Input, Workflow

_TEXT: Schema = {"type": ["string", "number", "boolean"]}
_INPUTS: dict[str, Schema] = {
    "text": _TEXT,
    "date": {"type": "string", "pattern": ""},
    "list": {"type": "array"},
}
# Where an argument is a number or a truth it may also be a token, so it takes any value.
_ARGUMENTS: dict[str, Schema] = {
    "string": _TEXT,
    "array": {"type": "array", "items": _TEXT},
    "object": {"type": "object", "additionalProperties": _TEXT},
}


def of_workflow(written: dict[str, Any]) -> dict[str, Shape]:
    inputs = Workflow.model_validate(written).inputs if written.get("inputs") else None
    if not inputs:
        return {}
    required = [name for name, one in inputs.items() if one.required and one.default is None]
    return {"inputs": _object({name: _input(one) for name, one in inputs.items()}, required)}


def of_connector(app_name: Any, own: dict[str, Any], chosen: Any) -> dict[str, Shape]:
    """`own` is the app's definition, if it is one of the team's."""
    app = apps.app_of(str(app_name), lambda *_: App.model_validate(own) if own else None)
    if app is None:
        return {}
    action = app.actions.get(str(chosen))
    choice = {
        "type": "string",
        "enum": list(app.actions),
        "description": action.description if action else "",
    }
    return {"action": Shape(choice)} | ({"with": _arguments(action)} if action and action.arguments else {})


def _arguments(action: Action) -> Shape:
    required = [name for name, one in action.arguments.items() if one.required]
    return _object({name: _argument(one) for name, one in action.arguments.items()}, required)


def _argument(declared: Argument) -> Schema:
    schema = _ARGUMENTS.get(declared.json_schema()["type"], {})
    return schema | {"description": declared.description, "default": declared.default}


def _input(declared: Input) -> Schema:
    extras = {"description": declared.description, "default": declared.default, "enum": declared.choices}
    schema = _INPUTS.get(declared.type, {"type": declared.type})
    return schema | {key: value for key, value in extras.items() if value is not None}


def _object(fields: dict[str, Schema], required: list[str]) -> Shape:
    labelled = {name: schema | {"label": wording.spoken(name)} for name, schema in fields.items()}
    return Shape({"type": "object", "properties": labelled, "required": required})
