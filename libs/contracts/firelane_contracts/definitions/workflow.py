"""A workflow: steps, the inputs they take, and how their runs may overlap."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from firelane_contracts.definitions.steps import Steps
from firelane_contracts.model import Model, Text
from firelane_contracts.moments import instant
from firelane_contracts.quantities import Duration
from firelane_contracts.statuses import Overlap

InputType = Literal["text", "number", "boolean", "date", "list", "object"]

_PYTHON_TYPES: dict[InputType, tuple[type, ...]] = {
    "text": (str,),
    "number": (int, float, Decimal),
    "boolean": (bool,),
    "date": (str,),
    "list": (list,),
    "object": (dict,),
}


class Concurrency(Model):
    overlap: Overlap = "allow"
    """What becomes of a fire when `limit` runs with its key are live."""
    key: Text = ""
    """With tokens. Each value has a limit of its own; without a key all runs share one."""
    limit: int = Field(1, ge=1, le=1000)
    """Most runs of one key that are live at once."""
    max_queued: int = Field(1_000_000, ge=1)
    """Most runs that `queue` holds for one key. Further fires are skipped, with their payloads kept."""

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if self.overlap == "allow" and "overlap" not in self.model_fields_set and self.model_fields_set:
            raise ValueError("a key or limit does nothing without overlap: skip, queue or replace")
        return self


class Input(Model):
    type: InputType = "text"
    description: str | None = None
    default: Any = None
    """Used when a run gives none."""
    required: bool = True
    """Whether a run is refused without it. An input with a default is never missing."""
    choices: list[Any] | None = None
    """The only values that are accepted."""

    def complaint(self, value: Any) -> str | None:
        if type(value) not in _PYTHON_TYPES[self.type] or (self.type == "date" and instant(value) is None):
            return f"must be of type {self.type}"
        if self.choices is not None and value not in self.choices:
            return f"must be one of {', '.join(map(str, self.choices))}"
        return None

    @model_validator(mode="after")
    def _default_fits(self) -> Self:
        if self.default is not None and (complaint := self.complaint(self.default)):
            raise ValueError(f"the default {complaint}")
        return self


DeclaredInput = Annotated[
    Input,
    BeforeValidator(
        lambda value: {"type": value} if isinstance(value, str) else value,
        json_schema_input_type=Input | InputType,
    ),
]


class Workflow(Model):
    description: str | None = None
    inputs: dict[str, DeclaredInput] | None = None
    """Without a declaration any inputs are accepted."""
    concurrency: Concurrency = Concurrency()
    """How its runs may overlap, whatever starts them."""
    timeout: Duration | None = None
    """For a run's steps and their retries. Time in `wait`, `wait_for_event` and `approval` does not count."""
    steps: Steps
    """Run from top to bottom. The first failure skips the rest."""

    def with_defaults(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        declared = (self.inputs or {}).items()
        defaults = {name: one.default for name, one in declared if one.default is not None}
        return defaults | {name: value for name, value in inputs.items() if value is not None}

    def input_complaints(self, inputs: Mapping[str, Any]) -> dict[str, str]:
        """What is wrong with `inputs`, by name."""
        if self.inputs is None:
            return {}
        values = self.with_defaults(inputs)
        known = ", ".join(self.inputs) or "none"
        complaints = dict.fromkeys(values.keys() - self.inputs, f"is not declared (declared: {known})")
        for name, declared in self.inputs.items():
            if name not in values and declared.required:
                complaints[name] = "is required"
            elif name in values and (complaint := declared.complaint(values[name])):
                complaints[name] = complaint
        return {name: f"input {name!r} {complaint}" for name, complaint in sorted(complaints.items())}
