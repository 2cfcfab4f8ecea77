"""Conditions: tests on a run's data, joined by `all` and `any`."""

from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from firelane_contracts import tokens
from firelane_contracts.comparisons import OPERATORS, Incomparable, shown
from firelane_contracts.jsontext import printable
from firelane_contracts.templates import Path, compiled, dotted, parse_path, spelled

MAX_DEPTH = 20


def _no_secret(path: Path) -> None:
    if path[0] == "secrets":
        raise ValueError("a condition cannot use secrets, because its values appear in the run's history")


def _field_path(field: str) -> Path:
    return compiled(field.strip()).lone or parse_path(field.strip())


def _operand(value: Any) -> Any:
    for path in tokens.paths(value):
        _no_secret(path)
    return value


def _bound(value: Any) -> Any:
    if isinstance(value, bool) or not isinstance(value, (str, int, float, Decimal)):
        raise ValueError("must be a number, a date or a token")
    return value


def _choices(value: Any) -> Any:
    if not (isinstance(value, list) or (isinstance(value, str) and compiled(value).lone)):
        raise ValueError("must be a list, or one token that holds a list")
    return value


Operand = Annotated[Any, AfterValidator(_operand)]
Bound = Annotated[Operand, AfterValidator(_bound), WithJsonSchema({"type": ["number", "string"]})]
Choices = Annotated[Operand, AfterValidator(_choices), WithJsonSchema({"type": ["array", "string"]})]


def _three_shapes(schema: dict[str, Any]) -> None:
    keys = schema["properties"]
    for key in keys.values():
        key.pop("default", None)
    group = next(shape for shape in keys["all"]["anyOf"] if shape.get("type") == "array")
    tests = [{"required": ["field", name], "maxProperties": 2} for name in OPERATORS]
    groups = [{"required": [name], "maxProperties": 1} for name in ("all", "any")]
    schema["type"] = ["object", "array"]
    schema["anyOf"] = [group, {"type": "object", "anyOf": [*groups, *tests]}]


class _Test(NamedTuple):
    path: Path
    operator: str
    operand: Any
    needs: tuple[Path, ...]


class Condition(BaseModel):
    """`all` or `any` of several conditions, or a `field` with one operator. A bare list means `all`."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, serialize_by_alias=True, json_schema_extra=_three_shapes
    )

    all: list["Condition"] | None = Field(default=None, description="Holds if every one of these does.")
    any: list["Condition"] | None = Field(default=None, description="Holds if one of these does.")
    field: str | None = Field(default=None, description="The dotted path to test, such as webhook.status.")
    equals: Operand = Field(
        default=None, description="Exactly, with letter case. A missing field equals null."
    )
    not_equals: Operand = None
    contains: Operand = Field(default=None, description="Part of a text, an item of a list, or a key.")
    not_contains: Operand = None
    is_empty: StrictBool = Field(default=False, description="Missing, null, blank, [] and {} are empty.")
    in_: Choices = Field(default=None, alias="in", description="Equals an item of this list.")
    not_in: Choices = None
    greater_than: Bound = Field(
        default=None, description="Each of the four orders compares numbers or dates."
    )
    less_than: Bound = None
    at_least: Bound = None
    at_most: Bound = None

    @model_validator(mode="before")
    @classmethod
    def _list_means_all(cls, data: Any) -> Any:
        return {"all": data} if isinstance(data, list) else data

    @field_validator("field")
    @classmethod
    def _field_is_a_path(cls, field: str | None) -> str | None:
        if field is not None:
            _no_secret(_field_path(field))
        return field

    @model_validator(mode="after")
    def _has_one_shape(self) -> Self:
        given = sorted(name.rstrip("_") for name in self.model_fields_set)
        if self.all is not None or self.any is not None:
            if len(given) > 1:
                raise ValueError(f"all or any must stand alone, but this has {' and '.join(given)}")
            if self.any == []:
                raise ValueError("any needs at least one condition, or it can never hold")
            if self._depth() > MAX_DEPTH:
                raise ValueError(f"conditions are nested more than {MAX_DEPTH} levels deep")
        elif self.field is None:
            raise ValueError("a condition needs all, any, or a field with an operator")
        elif len(given) > 2:
            given.remove("field")
            raise ValueError(f"a test takes one operator, not {' and '.join(given)}; list them under all")
        elif not OPERATORS.keys() & given:
            raise ValueError(f"a test needs one of these operators: {', '.join(OPERATORS)}")
        return self

    def _depth(self) -> int:
        return max((child._depth() + 1 for child in self.all or self.any or ()), default=0)

    @cached_property
    def _test(self) -> _Test:
        (name,) = self.model_fields_set - {"field"}
        operand = getattr(self, name)
        return _Test(_field_path(self.field or ""), name.rstrip("_"), operand, tuple(tokens.paths(operand)))

    def paths(self) -> Iterator[Path]:
        """Every path that the condition reads."""
        if self.field is not None:
            yield self._test.path
            yield from self._test.needs
        for child in self.all or self.any or ():
            yield from child.paths()

    def holds(self, scope: tokens.Scope) -> bool:
        """As `failure`, without the cost of the sentence."""
        if self.field is not None:
            test = self._test
            return _tried(test, scope.find(test.path), scope)[0]
        if self.any is None:
            return all(child.holds(scope) for child in self.all or ())
        return any(child.holds(scope) for child in self.any)

    def failure(self, scope: tokens.Scope) -> str | None:
        """None if the condition holds; otherwise a sentence that names the test and the value it met."""
        if self.field is not None:
            return _test_failure(self._test, scope)
        if self.any is None:
            return next(filter(None, (child.failure(scope) for child in self.all or ())), None)
        failures = []
        for child in self.any:
            if (failure := child.failure(scope)) is None:
                return None
            failures.append(failure)
        return printable("no alternative holds: " + "; ".join(failures), 1000)


def _tried(test: _Test, actual: Any, scope: tokens.Scope) -> tuple[bool, Any, str]:
    """Whether it holds, the operand that it met, and why it has no answer if it has none."""
    operand = test.operand
    try:
        for path in test.needs:
            # Otherwise a missing field would equal a missing operand.
            if scope.find(path) is tokens.MISSING:
                raise Incomparable(f"{spelled(path)} is missing")
        if not isinstance(operand, (int, Decimal)):
            operand = scope.value(operand)
        return OPERATORS[test.operator].holds(actual, operand), operand, ""
    except (Incomparable, tokens.RenderError) as error:
        return False, operand, f", but {error}"


def _test_failure(test: _Test, scope: tokens.Scope) -> str | None:
    actual, expectation = scope.find(test.path), OPERATORS[test.operator].expectation
    holds, operand, why = _tried(test, actual, scope)
    if holds:
        return None
    if test.operator == "is_empty":
        expected = expectation if operand else f"not {expectation}"
    else:
        expected = f"{expectation} {shown(operand)}"
    return f"{printable(dotted(test.path), 200)} is {shown(actual)}, expected {expected}{why}"
