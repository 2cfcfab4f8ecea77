"""What a definition refers to, each with the place where it does."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from firelane_contracts.conditions import Condition
from firelane_contracts.definitions.automation import Automation
from firelane_contracts.definitions.steps import Step, walk
from firelane_contracts.definitions.workflow import Workflow
from firelane_contracts.model import Model, Place, Use
from firelane_contracts.templates import Path, RenderError, paths


class Token(NamedTuple):
    place: Place
    path: Path = ()
    fault: str | None = None
    """Why the text at `place` cannot be read, in which case there is no path."""


def texts(value: Any, place: Place = ()) -> Iterator[tuple[Place, str]]:
    """Every string in a JSON value, keys included."""
    if isinstance(value, str):
        yield place, value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield (*place, key), str(key)
            yield from texts(item, (*place, key))
    elif isinstance(value, list):
        for number, item in enumerate(value):
            yield from texts(item, (*place, number))


def tokens_in(value: Any, place: Place) -> Iterator[Token]:
    for within, text in texts(value, place):
        try:
            yield from [Token(within, path) for path in paths(text)]
        except RenderError as error:
            yield Token(within, fault=str(error))


def condition_tokens(condition: Condition, place: Place) -> Iterator[Token]:
    if condition.field is not None:
        yield from (Token(place, path) for path in condition.paths())
    for number, child in enumerate(condition.all or condition.any or ()):
        yield from condition_tokens(child, (*place, "all" if condition.all else "any", number))


def step_tokens(step: Step, place: Place) -> Iterator[Token]:
    """Those of the step itself, without the steps inside it."""
    if step.continue_if:
        return condition_tokens(step.continue_if, (*place, "continue_if"))
    if step.for_each:
        return tokens_in(step.for_each.items, (*place, "for_each", "items"))
    if find := step.find_records:
        return condition_tokens(find.where, (*place, "find_records", "where")) if find.where else iter(())
    action = getattr(step, step.kind)
    return tokens_in(action if isinstance(action, str) else action.written(), (*place, step.kind))


def tokens_of_steps(steps: list[Step]) -> Iterator[Token]:
    return (token for place, step in walk(steps) for token in step_tokens(step, place))


def early_tokens(automation: Automation) -> Iterator[Token]:
    """Those of `when` and the keys, which are read before there is a run."""
    if automation.when:
        yield from condition_tokens(automation.when, ("when",))
    for name in automation.given(("debounce", "throttle", "concurrency")):
        yield from tokens_in(getattr(automation, name).key, (name, "key"))


def secrets(definition: Automation | Workflow) -> Iterator[tuple[Place, str]]:
    if isinstance(definition, Automation) and (webhook := definition.trigger.webhook):
        for option in webhook.given(("secret", "verify_token")):
            yield ("trigger", "webhook", option), getattr(webhook, option)
    for place, step in walk(definition.steps or []):
        if step.http and step.http.sign:
            yield (*place, "http", "sign"), step.http.sign
        for token in step_tokens(step, place):
            if token.path[:1] == ("secrets",):
                yield token.place, ".".join(token.path[1:])


def uses(definition: Model) -> Iterator[Use]:
    """Everything that it names, in its trigger and steps too."""
    yield from definition.uses()
    if not isinstance(definition, Automation | Workflow):
        return
    yield from (Use(place, "secret", name) for place, name in secrets(definition))
    parts = [((*place, step.kind), getattr(step, step.kind)) for place, step in walk(definition.steps or [])]
    if isinstance(definition, Automation):
        trigger = definition.trigger
        parts.insert(0, (("trigger", trigger.kind), getattr(trigger, trigger.kind)))
        if target := definition.shared_target:
            yield Use(target[:1], *target)
    for place, part in parts:
        if isinstance(part, Model):
            yield from (use._replace(place=(*place, *use.place)) for use in part.uses())
