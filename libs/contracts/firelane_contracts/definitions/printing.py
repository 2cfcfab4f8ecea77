"""Print templates, and the step that fills one in."""

import re
from collections.abc import Iterator
from typing import Any, Self

from pydantic import field_validator, model_validator

from firelane_contracts.definitions.records import SavesToField
from firelane_contracts.definitions.sending import Email
from firelane_contracts.model import Model, Name, Text, Use

_PAPERS = ("A3", "A4", "A5", "A6", "B4", "B5", "letter", "legal", "ledger")
_LENGTH = r"(?:0|[0-9]{1,4}(?:\.[0-9]{1,4})?(?:mm|cm|in|pt))"


class Paper(Model):
    size: str = "A4"
    """A3 to A6, B4, B5, letter, legal or ledger, or a width and a height such as `100mm 150mm`."""
    landscape: bool = False
    """Turns a named size on its side."""
    margin: Text = "20mm"
    """One to four lengths, as in CSS."""
    numbers: bool = False
    """Print `2 / 3` at the foot of each page."""

    @field_validator("size")
    @classmethod
    def _is_size(cls, size: str) -> str:
        if not re.fullmatch(rf"{'|'.join(_PAPERS)}|{_LENGTH} +{_LENGTH}", size, re.IGNORECASE):
            raise ValueError(f"write one of {', '.join(_PAPERS)}, or a width and a height: 100mm 150mm")
        return size

    @field_validator("margin")
    @classmethod
    def _is_margin(cls, margin: str) -> str:
        if not re.fullmatch(rf"{_LENGTH}(?: +{_LENGTH}){{0,3}}", margin, re.IGNORECASE):
            raise ValueError("write one to four lengths in mm, cm, in or pt, such as 20mm 15mm")
        return margin

    @model_validator(mode="after")
    def _can_turn(self) -> Self:
        if self.landscape and " " in self.size:
            raise ValueError("landscape is for a named size; swap the width and the height instead")
        return self


class PrintTemplate(Model):
    description: str | None = None
    html: str
    """With tokens. `data-each` repeats an element, and `data-if` or `data-unless` leaves one out."""
    css: str = ""
    """With tokens. `@page` rules make headers and footers."""
    page: Paper = Paper()
    """The paper's size and margins."""
    sample: dict[str, Any] | None = None
    """Values for the preview, by token root. Without them it shows each token's name."""


class Pdf(SavesToField):
    template: Name
    """One defined under `templates`, in its version at the time of the step."""
    filename: Text | None = None
    """The template's name by default. `.pdf` is added."""
    email: Email | None = None
    """A mail that gets the file as its first attachment."""

    @model_validator(mode="after")
    def _goes_somewhere(self) -> Self:
        if not (self.save_to or self.email):
            raise ValueError("a pdf step needs save_to, email or both")
        return self

    def uses(self) -> Iterator[Use]:
        yield Use(("template",), "template", self.template)
