"""What a definitions file may say. The JSON Schema is generated from these models."""

from typing import Any, Literal

from pydantic import model_validator

from firelane_contracts.definitions.automation import Automation
from firelane_contracts.definitions.mailbox import Mailbox
from firelane_contracts.definitions.workflow import Workflow
from firelane_contracts.model import Model, Name

Kind = Literal["automation", "workflow", "mailbox"]

DEFAULT_PROJECT = "default"


class Definitions(Model):
    project: Name = DEFAULT_PROJECT
    """The project that these definitions belong to."""
    mailboxes: dict[Name, Mailbox] = {}
    workflows: dict[Name, Workflow] = {}
    automations: dict[Name, Automation] = {}

    @model_validator(mode="before")
    @classmethod
    def _without_empty_sections(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value is not None and key != "$schema"}
