"""The YAML view of a definition."""

import re
from typing import Any, NamedTuple

from pydantic import ValidationError

from firelane_api.operations.differences import differences
from firelane_contracts import jsontext, sources
from firelane_contracts.definitions import SECTIONS
from firelane_contracts.definitions.automation import Automation
from firelane_contracts.definitions.workflow import Workflow
from firelane_contracts.model import Kind, Model, Place

MODELS: dict[Kind, type[Model]] = {"automation": Automation, "workflow": Workflow}

_CAUSE = re.compile(r":(\d+): (.*)", re.DOTALL)


class Unreadable(Exception):
    def __init__(self, line: int, cause: str) -> None:
        self.line = line
        self.cause = cause


class Text(NamedTuple):
    definition: dict[str, Any]
    source: sources.Source
    within: Place = ()
    """Where the definition is, if a whole file was pasted: its section and its name."""

    def line(self, path: Place) -> int:
        return self.source.line((*self.within, *path))


def read(kind: Kind, text: str) -> Text:
    """Raises Unreadable."""
    try:
        source = sources.read(text.encode(), "")
    except sources.SourceError as error:
        line, cause = _CAUSE.findall(str(error))[0]
        raise Unreadable(int(line), cause) from None
    # Through JSON, so that a fraction is the Decimal that it would be once stored.
    data, section = jsontext.loads(jsontext.dumps(source.data)), SECTIONS[kind]
    within: Place = ()
    if isinstance(data, dict) and section in data:
        if (
            data.keys() - {section, "project"}
            or not isinstance(data[section], dict)
            or len(data[section]) != 1
        ):
            raise Unreadable(1, f"the editor holds one {kind}; save a whole file with `firelane apply`")
        ((name, data),) = data[section].items()
        within = (section, name)
    if not isinstance(data, dict):
        raise Unreadable(1, f"write the {kind} as a mapping of keys to values")
    return Text(data, source, within)


def spelled_out(kind: Kind, definition: dict[str, Any]) -> dict[str, Any]:
    """As it would be stored, without the shorthands that the form has no controls for."""
    try:
        return MODELS[kind].model_validate(definition).written()
    except ValidationError:
        return definition


def written(kind: Kind, definition: dict[str, Any], earlier: str) -> str:
    """The `earlier` text, with its comments and layout, for as long as it says the same."""
    try:
        before = spelled_out(kind, read(kind, earlier).definition)
    except Unreadable:
        return sources.write(definition)
    return sources.write(definition) if differences(before, spelled_out(kind, definition)) else earlier
