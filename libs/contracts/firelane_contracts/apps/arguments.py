"""From what a step says under `with` to the values that an action is given."""

import html
from collections.abc import Collection, Iterator, Mapping
from difflib import get_close_matches
from typing import Any

from firelane_contracts.definitions.apps import Action
from firelane_contracts.definitions.arguments import Argument
from firelane_contracts.problems import Problem
from firelane_contracts.templates import RenderError, compiled, paths, spelled
from firelane_contracts.tokens import Scope, prose


def unknown(what: str, name: str, known: Collection[str]) -> str:
    nearest = get_close_matches(name[:60].lower(), list(known), n=1)
    hint = f'did you mean "{nearest[0]}"?' if nearest else f"there are: {', '.join(known) or 'none'}"
    return f'unknown {what} "{name[:60]}"; {hint}'


def problems(action: Action, written: Mapping[str, Any]) -> Iterator[Problem]:
    """What can be known before tokens are filled in."""
    yield from _misnamed(action, written)
    for name, value in written.items():
        if name in action.arguments and not any(paths(value)):
            try:
                _read(name, action.arguments[name], value)
            except RenderError as error:
                yield Problem((name,), str(error))


def filled(action: Action, written: Mapping[str, Any], scope: Scope) -> dict[str, Any]:
    """Raises RenderError."""
    _refuse_misnamed(action, written)
    return _checked(
        action, {name: _fill(name, action.arguments[name], one, scope) for name, one in written.items()}
    )


def taken(action: Action, values: Mapping[str, Any]) -> dict[str, Any]:
    """The same for values, in which nothing is a token, markup or the name of a field."""
    _refuse_misnamed(action, values)
    given = dict(values)
    for name in given.keys() & action.named("slack"):
        given[name] = html.escape(prose(given[name]), quote=False)
    # A picture's address would carry what it likes to a stranger as soon as the mail is opened.
    for name in given.keys() & action.named("html"):
        given[name] = html.escape(prose(given[name]))
    for name in given.keys() & action.named("file"):
        given[name] = prose(given[name])
    return _checked(action, given)


def _misnamed(action: Action, given: Collection[str]) -> Iterator[Problem]:
    strays = [name for name in given if name not in action.arguments]
    yield from (Problem((name,), unknown("argument", name, action.arguments)) for name in strays)
    meant = {
        near for name in strays for near in get_close_matches(name[:60].lower(), list(action.arguments), 1)
    }
    needed = [name for name, argument in action.arguments.items() if argument.required]
    needed += [other for name, one in action.arguments.items() if name in given for other in one.needs]
    for name in dict.fromkeys(needed):
        if name not in given and name not in meant:
            yield Problem((), f'the argument "{name}" is missing')
    if action.needs_one_of and {*given, *meant}.isdisjoint(action.needs_one_of):
        yield Problem((), f"this action needs one of: {', '.join(action.needs_one_of)}")


def _refuse_misnamed(action: Action, given: Collection[str]) -> None:
    if problem := next(_misnamed(action, given), None):
        raise RenderError(problem.message)


def _checked(action: Action, given: Mapping[str, Any]) -> dict[str, Any]:
    read = {name: _read(name, action.arguments[name], value) for name, value in given.items()}
    values = {name: value for name, value in read.items() if value is not None}
    _refuse_misnamed(action, values)
    for name in values.keys() & action.named("amount"):
        try:
            values[name] = action.arguments[name].in_smallest_units(values[name], prose(values["currency"]))
        except ValueError as error:
            raise RenderError(f'the argument "{name}" {error}') from None
    return values


def _read(name: str, argument: Argument, value: Any) -> Any:
    """None for one that is left out."""
    if value is None or (isinstance(value, str) and not value.strip()):
        if argument.required or not argument.is_prose:
            raise RenderError(f'the argument "{name}" is empty')
        return None
    try:
        return argument.read(value)
    except ValueError as error:
        raise RenderError(f'the argument "{name}" {error}') from None


def _fill(name: str, argument: Argument, template: Any, scope: Scope) -> Any:
    if argument.type == "file":
        source = template.get("url", template) if isinstance(template, dict) else template
        return scope.url(source) if isinstance(source, str) else scope.value(source)
    if isinstance(template, list) and not argument.is_prose:
        return [_fill(name, argument, item, scope) for item in template]
    if argument.type in ("html", "slack"):
        return scope.html(prose(template)) if argument.type == "html" else _for_slack(prose(template), scope)
    if argument.is_prose or not isinstance(template, str):
        return scope.value(template)
    text = scope.required(template, f'the argument "{name}"')
    if compiled(template).lone:
        return scope.value(template)
    for path in paths(template) if argument.type == "path" else ():
        if path[0] != "inputs" and "/" in prose(scope.find(path)):
            raise RenderError(f'{spelled(path)} holds a /, which would add a level to the argument "{name}"')
    return text


def _for_slack(template: str, scope: Scope) -> str:
    """Slack decodes the entities of &, < and >, and no others."""
    return scope.html(template).replace("&quot;", '"').replace("&#x27;", "'")
