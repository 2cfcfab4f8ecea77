"""Other apps, the saved ways into them, and the step that uses one."""

from collections.abc import Iterator
from typing import Any

from pydantic import Field

from firelane_contracts.definitions.records import SavesToField
from firelane_contracts.model import Model, Name, Use


class App(Model):
    base_url: str


class Connection(Model):
    app: Name
    secret: Name
    base_url: str | None = None

    def uses(self) -> Iterator[Use]:
        yield Use(("secret",), "secret", self.secret)


class Connector(SavesToField):
    connection: Name
    action: Name
    arguments: dict[str, Any] = Field({}, alias="with")

    def uses(self) -> Iterator[Use]:
        yield Use(("connection",), "connection", self.connection)
