"""The base of everything that a person writes."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, WithJsonSchema

_NAME_MARKS = frozenset("-_.")
_NAME_LENGTH = 100

Kind = Literal[
    "automation",
    "workflow",
    "agent",
    "mailbox",
    "table",
    "connection",
    "app",
    "template",
    "note",
    "mcp_server",
]
Place = tuple[str | int, ...]


class Use(NamedTuple):
    """A reference to something else that has a name."""

    place: Place
    kind: Kind | Literal["secret"]
    name: str


class Model(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, serialize_by_alias=True, defer_build=True
    )

    def written(self) -> dict[str, Any]:
        """What the author wrote, without the defaults."""
        return self.model_dump(exclude_unset=True)

    def uses(self) -> Iterable[Use]:
        """What it names, each with the place within it. Apply checks that they exist and can be reached."""
        return ()

    def given(self, keys: Sequence[str]) -> list[str]:
        return [key for key in keys if getattr(self, key) is not None]

    def only_one_of(self, keys: Sequence[str], what: str) -> str:
        given = self.given(keys)
        if not given:
            raise ValueError(f"{what} needs one of: {', '.join(keys)}")
        if len(given) > 1:
            raise ValueError(f"{what} takes only one of {' and '.join(given)}")
        return given[0]


def _name(text: str) -> str:
    plain = text.isascii() and all(mark.isalnum() or mark in _NAME_MARKS for mark in text)
    if not (plain and text[:1].isalnum() and len(text) <= _NAME_LENGTH):
        raise ValueError(
            f"{text[:40]!r} is not a valid name: use up to {_NAME_LENGTH} letters, digits, '-', '_' and '.',"
            " starting with a letter or digit"
        )
    return text


def _text(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    return value if isinstance(value, str | list | dict | None) else str(value)


def listed(value: object) -> object:
    return [value] if isinstance(value, str | int) else value


Name = Annotated[str, AfterValidator(_name)]

Text = Annotated[str, BeforeValidator(_text), WithJsonSchema({"type": ["string", "number", "boolean"]})]
"""Text with tokens. YAML reads an unquoted `2` or `true` as something else, which no author means here."""

Texts = Annotated[list[Text], BeforeValidator(listed, json_schema_input_type=list[Text] | Text)]
"""A list of texts, or one on its own."""

Statuses = Annotated[list[int], BeforeValidator(listed, json_schema_input_type=list[int] | int)]
