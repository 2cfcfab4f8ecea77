"""Validation errors in plain words, each at its place in the document that the user wrote."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from types import UnionType
from typing import Annotated, Any, NamedTuple, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from firelane_contracts.jsontext import printable

M = TypeVar("M", bound=BaseModel)
Place = tuple[str | int, ...]

MAX_PROBLEMS = 100

_WORDING = {
    "model_type": "must be a mapping of keys to values",
    "dict_type": "must be a mapping of keys to values",
    "list_type": "must be a list",
    "string_type": "must be text",
    "bool_type": "must be true or false",
    "bool_parsing": "must be true or false",
    "int_type": "must be a whole number",
    "int_parsing": "must be a whole number",
    "int_from_float": "must be a whole number",
    "recursion_loop": "is nested too deeply",
}


class Problem(NamedTuple):
    path: Place
    message: str

    def __str__(self) -> str:
        place = printable(".".join(map(str, self.path)), 300)
        return f"{place}: {self.message}" if place else self.message


class Invalid(ValueError):
    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = list(problems)


def parse(model: type[M], data: Any) -> M:
    """Validate `data`, or raise Invalid with its first hundred problems."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        errors = error.errors(include_url=False, include_input=False)[:MAX_PROBLEMS]
    meant = {(*e["loc"][:-1], _nearest(model, e["loc"])) for e in errors if e["type"] == "extra_forbidden"}
    causes = (e for e in errors if not (e["type"] == "missing" and e["loc"] in meant))
    raise Invalid(list(dict.fromkeys(Problem(_place(data, e["loc"]), _message(model, e)) for e in causes)))


def _message(model: type[BaseModel], error: ErrorDetails) -> str:
    kind, loc = error["type"], error["loc"]
    if kind == "missing":
        return f'the key "{loc[-1]}" is missing'
    if kind == "extra_forbidden":
        nearest, keys = _nearest(model, loc), ", ".join(_keys(model, loc[:-1]))
        hint = f'did you mean "{nearest}"?' if nearest else f"the keys here are: {keys or 'none'}"
        return f'unknown key "{printable(str(loc[-1]), 60)}"; {hint}'
    text = error["msg"].removeprefix("Value error, ").replace("Input should", "must")
    return _WORDING.get(kind) or printable(text.replace(" after validation", ""), 500)


def _place(data: Any, loc: Place) -> Place:
    """The parts of `loc` that the document has, which leaves out union tags and implied keys."""
    place = []
    for part in loc:
        in_list = isinstance(data, list) and isinstance(part, int) and part < len(data)
        if in_list or (isinstance(data, dict) and part in data):
            place.append(part)
            data = data[part]
    return tuple(place)


def _nearest(model: type[BaseModel], loc: Place) -> str | None:
    return next(iter(get_close_matches(str(loc[-1])[:60].lower(), _keys(model, loc[:-1]), n=1)), None)


def _keys(model: type[BaseModel], loc: Place) -> list[str]:
    types: list[Any] = [model]
    for part in loc:
        # A part that leads nowhere is a union's tag.
        types = [member for outer in types for member in _members(_inside(outer, part))] or types
    return list(dict.fromkeys(key for outer in types for key in _fields(outer)))


def _fields(annotation: Any) -> dict[str, Any]:
    if not (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
        return {}
    annotation.model_rebuild()  # a deferred model still has its forward references as text
    fields = annotation.model_fields
    return {field.alias or name: field.annotation for name, field in fields.items()}


def _inside(annotation: Any, part: str | int) -> Any:
    if get_origin(annotation) in (dict, list):
        return get_args(annotation)[-1]
    return _fields(annotation).get(str(part))


def _members(annotation: Any) -> Iterator[Any]:
    origin = get_origin(annotation)
    if origin is Annotated:
        yield from _members(get_args(annotation)[0])
    elif origin in (Union, UnionType):
        for member in get_args(annotation):
            yield from _members(member)
    elif annotation is not None:
        yield annotation
