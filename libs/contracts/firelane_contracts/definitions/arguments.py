"""What an app's action takes."""

from decimal import Decimal
from functools import lru_cache
from typing import Any, Literal

from pydantic import Field, field_validator
from pydantic_core import SchemaError, SchemaValidator, core_schema

from firelane_contracts.apps import conversions
from firelane_contracts.model import Model, Text, Texts
from firelane_contracts.tokens import prose

_LIST = {"type": "array", "items": {"type": "string"}}
_JSON_TYPES: dict[str, dict[str, Any]] = {
    "integer": {"type": "integer"},
    "number": {"type": "number"},
    "amount": {"type": "number"},
    "boolean": {"type": "boolean"},
    "html": {"type": "string", "description": "Shown as plain text: markup is escaped"},
    "map": {"type": "object", "additionalProperties": {"type": "string"}},
    **dict.fromkeys(("list", "addresses", "phones"), _LIST),
}


@lru_cache(maxsize=1024)
def _matcher(pattern: str) -> SchemaValidator:
    """Unlike `re`, this engine takes linear time whatever the pattern."""
    return SchemaValidator(core_schema.str_schema(pattern=f"^(?:{pattern})$"))


class Argument(Model):
    type: Literal[
        "text", "html", "slack", "integer", "number", "amount", "boolean", "list", "map",
        "address", "addresses", "phones", "path", "teams_channel", "file",
    ] = "text"  # fmt: skip
    """How the value is checked, escaped and sent."""
    description: str = ""
    required: bool = False
    default: Any = None
    """What is sent when it is left out. It may hold tokens of other arguments."""
    needs: Texts = []
    """Arguments that must come with this one."""
    pattern: str | None = Field(None, max_length=500)
    """A regular expression that the whole value must match."""
    max_length: int | None = Field(None, ge=1)
    """In characters."""
    prefix: Text | None = None
    """Is put before a text that does not start with it."""
    decimals: dict[str, int] = {}
    """For `amount`: the currencies whose smallest unit is not a hundredth, in lower case."""
    shape: Any = None
    """What the value, or each item of a list, is sent as: JSON with `{{item}}` in it."""
    join: str | None = None
    """Sends a list as one text, with this between the items."""

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            _matcher(pattern or "")
        except SchemaError:
            raise ValueError("this is not a regular expression, or it looks ahead or behind") from None
        return pattern

    @property
    def is_prose(self) -> bool:
        """Whether it may come out empty. One that says where something goes, or how much, may not."""
        return self.type in ("text", "html", "slack", "list", "map") and not self.pattern

    def read(self, value: Any) -> Any:
        """Raises ValueError with what the value must be."""
        if self.max_length and (length := len(prose(value))) > self.max_length:
            raise ValueError(f"may have at most {self.max_length} characters, not {length}")
        if self.pattern and not _matcher(self.pattern).isinstance_python(value := prose(value).strip()):
            raise ValueError(f"must match {self.pattern}")
        if self.prefix:
            value = self.prefix + prose(value).removeprefix(self.prefix)
        return conversions.BY_TYPE[self.type](value)

    def in_smallest_units(self, amount: Decimal, currency: str) -> int:
        places = self.decimals.get(currency.lower(), 2)
        if amount < 0 or (units := amount.scaleb(places)) != int(units):
            raise ValueError(f"must be zero or more, with at most {places} decimals in {currency.upper()}")
        return int(units)

    def json_schema(self) -> dict[str, Any]:
        schema = _JSON_TYPES.get(self.type, {"type": "string"})
        limits = {"pattern": self.pattern and f"^(?:{self.pattern})$", "maxLength": self.max_length}
        return schema | {
            key: value for key, value in {"description": self.description, **limits}.items() if value
        }
