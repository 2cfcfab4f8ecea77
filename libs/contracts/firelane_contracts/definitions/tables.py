"""A table of records."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from firelane_contracts.model import Model, Name, Text, Use

FieldType = Literal["text", "number", "boolean", "date", "url", "choice", "link", "people", "attachment"]


class TableField(Model):
    type: FieldType | None = None
    choice: list[Text] | None = None
    """The options."""
    link: Name | None = None
    """The table whose records it links to."""
    history: bool = True
    """False keeps its values out of the log of changes."""

    @property
    def kind(self) -> FieldType:
        return "link" if self.link else "choice" if self.choice else self.type or "text"


def _spelled_out(value: Any) -> Any:
    return {"type": value} if isinstance(value, str) else value


class Table(Model):
    description: str | None = None
    fields: dict[
        str,
        Annotated[TableField, BeforeValidator(_spelled_out, json_schema_input_type=TableField | FieldType)],
    ]

    def uses(self) -> Iterator[Use]:
        for name, field in self.fields.items():
            if field.link:
                yield Use(("fields", name, "link"), "table", field.link)
