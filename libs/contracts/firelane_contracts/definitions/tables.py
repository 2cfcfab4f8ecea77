"""A table of records."""

import difflib
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from firelane_contracts.model import Model, Name, Text, Use

FieldType = Literal["text", "number", "boolean", "date", "url", "choice", "link", "people", "attachment"]

LISTS = ("link", "people", "attachment")
"""The kinds of field whose value is a list."""
_NAME_LENGTH = 100


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """What `Unit price`, `unit_price` and `UNIT-PRICE` have in common."""
    return " ".join(name.replace("_", " ").replace("-", " ").casefold().split())


class TableField(Model):
    type: FieldType | None = None
    """Default: `text`, unless `choice` or `link` is given."""
    choice: list[Text] | None = Field(None, min_length=1, max_length=1000)
    """The options, of which a record has one."""
    link: Name | None = None
    """The table whose records it links to."""
    history: bool = True
    """False keeps its values out of the log of changes."""
    was: Text | None = None
    """Its former name. The values come along."""
    renamed: dict[str, Text] = {}
    """Former options, each with the option that its records get."""

    @cached_property
    def kind(self) -> FieldType:
        return "link" if self.link else "choice" if self.choice else self.type or "text"

    @cached_property
    def options(self) -> dict[str, str]:
        return {option.strip().casefold(): option for option in self.choice or ()}

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if self.type == "choice" and not self.choice:
            raise ValueError("a choice field needs its options, as in {choice: [Open, Done]}")
        if self.type == "link" and not self.link:
            raise ValueError("a link field needs its table, as in {link: parts}")
        if len({self.type, self.choice and "choice", self.link and "link"} - {None}) > 1:
            raise ValueError("a field has one type: give only one of type, choice and link")
        if "" in self.options or len(self.options) < len(self.choice or ()):
            raise ValueError("options cannot be empty, and must differ in more than letter case")
        if unknown := [option for option in self.renamed.values() if option not in (self.choice or ())]:
            raise ValueError(f"renamed leads to {unknown[0]!r}, which is not one of the options")
        return self


def _spelled_out(value: Any) -> Any:
    return {"type": value} if isinstance(value, str) else value


class Table(Model):
    description: str | None = None
    fields: dict[
        str,
        Annotated[TableField, BeforeValidator(_spelled_out, json_schema_input_type=TableField | FieldType)],
    ] = Field(min_length=1, max_length=200)
    """By name. A type alone, as in `stock: number`, is enough."""
    display: Text | None = None
    """The field that names a record. By default the one called `name`, or else the first text field."""

    def uses(self) -> Iterator[Use]:
        for name, field in self.fields.items():
            if field.link:
                yield Use(("fields", name, "link"), "table", field.link)

    def named(self, typed: str) -> str | None:
        """The field that someone means, whatever the letter case and with `_` or `-` for a space."""
        return typed if typed in self.fields else self._by_folded.get(folded(typed))

    def lacks(self, typed: str) -> str:
        """Words for a name that is no field's."""
        near = difflib.get_close_matches(folded(typed[:_NAME_LENGTH]), self._by_folded, 1)
        hint = f"did you mean {self._by_folded[near[0]]!r}?" if near else f"it has {', '.join(self.fields)}"
        return f"the table has no field {typed[:_NAME_LENGTH]!r}; {hint}"

    @cached_property
    def naming(self) -> str | None:
        """The field that holds the display name. Without one, a record is called by its id."""
        plain = [name for name, field in self.fields.items() if field.kind not in LISTS]
        texts = [name for name in plain if self.fields[name].kind == "text"]
        wanted = self.named(self.display or "name")
        return wanted if wanted in plain else next(iter(texts), None)

    @cached_property
    def _by_folded(self) -> dict[str, str]:
        return {folded(name): name for name in self.fields}

    @model_validator(mode="after")
    def _names_are_clear(self) -> Self:
        for name in self.fields:
            plain = name.isprintable() and name == name.strip() and not name.startswith("~")
            if not (plain and folded(name) and len(name) <= _NAME_LENGTH):
                raise ValueError(
                    f"{name[:40]!r} cannot name a field: use up to {_NAME_LENGTH} printable characters,"
                    " with no space at either end and no ~ at the start"
                )
            if (twin := self._by_folded[folded(name)]) != name:
                raise ValueError(f"the fields {name!r} and {twin!r} differ only in letter case or spacing")
        former = [folded(field.was) for field in self.fields.values() if field.was]
        if len(set(former)) < len(former):
            raise ValueError("two fields have the same former name")
        if self.display and not self.named(self.display):
            raise ValueError(f"display: {self.lacks(self.display)}")
        if self.display and self.naming != self.named(self.display):
            raise ValueError("display: a link, people or attachment field cannot name a record")
        return self
