"""Print templates, and the step that fills one in."""

from collections.abc import Iterator

from firelane_contracts.definitions.records import SavesToField
from firelane_contracts.model import Model, Name, Use


class PrintTemplate(Model):
    html: str


class Pdf(SavesToField):
    template: Name

    def uses(self) -> Iterator[Use]:
        yield Use(("template",), "template", self.template)
