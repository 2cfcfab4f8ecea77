"""What a definitions file may say. The JSON Schema is generated from these models."""

from typing import Any

from pydantic import model_validator

from firelane_contracts.definitions.agents import Agent, McpServer, Note
from firelane_contracts.definitions.automation import Automation
from firelane_contracts.definitions.connections import App, Connection
from firelane_contracts.definitions.mailbox import Mailbox
from firelane_contracts.definitions.printing import PrintTemplate
from firelane_contracts.definitions.tables import Table
from firelane_contracts.definitions.workflow import Workflow
from firelane_contracts.model import Kind, Model, Name

SECTIONS: dict[Kind, str] = {
    "mailbox": "mailboxes",
    "table": "tables",
    "app": "apps",
    "connection": "connections",
    "template": "templates",
    "note": "notes",
    "mcp_server": "mcp_servers",
    "agent": "agents",
    "workflow": "workflows",
    "automation": "automations",
}
RESOURCES: dict[Kind, type[Model]] = {
    "mailbox": Mailbox,
    "table": Table,
    "app": App,
    "connection": Connection,
    "template": PrintTemplate,
    "note": Note,
    "mcp_server": McpServer,
}
"""The kinds that do not run. They are stored as written, and a step uses their present version."""

DEFAULT_PROJECT = "default"


class Definitions(Model):
    project: Name = DEFAULT_PROJECT
    """The project that these definitions belong to. For a member, the default is their own."""
    mailboxes: dict[Name, Mailbox] = {}
    """IMAP accounts, to follow or to send as."""
    tables: dict[Name, Table] = {}
    """Tables of records."""
    apps: dict[Name, App] = {}
    """Apps of your own for `connector` steps, besides those that come with Firelane."""
    connections: dict[Name, Connection] = {}
    """Saved credentials for apps."""
    templates: dict[Name, PrintTemplate] = {}
    """Print templates for `pdf` steps."""
    notes: dict[Name, Note] = {}
    """Texts that agents can read."""
    mcp_servers: dict[Name, McpServer] = {}
    """Servers whose tools agents can call."""
    agents: dict[Name, Agent] = {}
    """Models with instructions and tools, each a target like a workflow."""
    workflows: dict[Name, Workflow] = {}
    """Named steps that several automations can share."""
    automations: dict[Name, Automation] = {}
    """Each is one trigger, optional conditions and one target."""

    @model_validator(mode="before")
    @classmethod
    def _without_empty_sections(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value is not None and key != "$schema"}
