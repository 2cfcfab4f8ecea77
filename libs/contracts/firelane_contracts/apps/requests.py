"""The request that an action makes, all but its credential and its file. Raises RenderError."""

import re
from collections.abc import Mapping
from typing import Any

from firelane_contracts import rendering
from firelane_contracts.definitions.apps import Action
from firelane_contracts.definitions.arguments import Argument
from firelane_contracts.definitions.connections import Connection
from firelane_contracts.rendering import Request
from firelane_contracts.templates import compiled
from firelane_contracts.tokens import MISSING, Scope, dig, prose


def scope_of(**roots: Any) -> Scope:
    return Scope(lambda path: dig(roots, path))


def request(connection: Connection, action: Action, values: Mapping[str, Any], key: str) -> Request:
    """`connection` is settled, and `values` are what `arguments.filled` gives."""
    inputs = {name: _shaped(action.arguments[name], value) for name, value in values.items()}
    scope = scope_of(inputs=inputs, connector={"key": key, "account": connection.account})
    for name, argument in action.arguments.items():
        if name not in inputs and (default := scope.value(argument.default)) is not None:
            inputs[name] = default
    parts = {
        part: _given(getattr(action.http, part), scope) for part in ("headers", "query", "payload", "form")
    }
    url = f"{connection.base_url}{_with_segments(action, inputs)}"
    return rendering.request(action.http.model_copy(update={**parts, "url": url}), scope)


def _shaped(argument: Argument, value: Any) -> Any:
    if isinstance(value, list) and argument.type != "path":
        items = [_shaped(argument, item) for item in value]
        return items if argument.join is None else argument.join.join(map(prose, items))
    if argument.shape is None:
        return value["full"] if argument.type in ("address", "addresses") else value
    scope = scope_of(item=value)
    return scope.value(_given(argument.shape, scope))


def _given(template: Any, scope: Scope) -> Any:
    """Without the entries that are the lone token of something left out."""
    if isinstance(template, dict):
        return {key: _given(item, scope) for key, item in template.items() if _is_given(item, scope)}
    if isinstance(template, list):
        return [_given(item, scope) for item in template if _is_given(item, scope)]
    return template


def _is_given(template: Any, scope: Scope) -> bool:
    lone = compiled(template).lone if isinstance(template, str) else None
    return lone is None or scope.find(lone) is not MISSING


def _with_segments(action: Action, inputs: Mapping[str, Any]) -> str:
    """A token for each segment of a `path` argument, so that its slashes alone stay unescaped."""
    url = action.http.url
    for name in action.named("path"):
        if isinstance(segments := inputs.get(name), list):
            tokens = "/".join(f"{{{{inputs.{name}.{number}}}}}" for number in range(len(segments)))
            url = re.sub(rf"\{{\{{\s*inputs\.{name}\s*\}}\}}", tokens, url)
    return url
