"""Reading and writing a definitions file: YAML 1.2, of which JSON is a part."""

import io
import re
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any

from firelane_contracts import jsontext
from firelane_contracts.yaml_values import MAX_BYTES, QUOTE_IT, Builder, Place, Refusal, unquoted

_UNQUOTED_TOKEN = re.compile(r"""(?:^|[:,\[-] *)[^"':]*\{\{""")
_STRAYS = (
    (re.compile(r"[ -]*(?:[\w-]+:)?\xa0"), "a no-break space stands where a plain space belongs"),
    (re.compile(r"\s*```"), "remove the Markdown code fence"),
    (re.compile(r"\s*/[/*]"), "a comment starts with #, not // or /*"),
)


class SourceError(ValueError):
    """Reads `FILE:LINE: cause`."""


class Source:
    def __init__(self, name: str, content: bytes, data: Any) -> None:
        self.name = name
        self.data = data
        self._content = content

    def line(self, path: Sequence[str | int]) -> int:
        """The line of the deepest part of `path` that the file has."""
        places = (tuple(path[:length]) for length in range(len(path), -1, -1))
        return next((self._lines[place] for place in places if place in self._lines), 1)

    @cached_property
    def _lines(self) -> dict[Place, int]:
        lines: dict[Place, int] = {}
        _built(self._content, lines)
        return lines


def read(data: bytes, name: str) -> Source:
    from ruamel.yaml.error import MarkedYAMLError
    from ruamel.yaml.reader import ReaderError

    if len(data) > MAX_BYTES:
        raise SourceError(f"{name}:1: the file is larger than {MAX_BYTES >> 20} MB")
    try:
        if (value := _built(data)) is not None:
            return Source(name, data, value)
        # Read as "no definitions", what a failed export leaves behind would prune them all.
        line, cause = 1, "the file is empty"
    except Refusal as error:
        line, cause = error.line, str(error)
    except ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        cause = f"the file is not UTF-8 text ({error.reason})"
    except MarkedYAMLError as error:
        line, cause = _explained(error, data)
    except (ValueError, OverflowError, AssertionError) as error:  # a bad escape or %YAML version
        line, cause = 1, f"the file is not valid YAML: {error}"
    raise SourceError(f"{name}:{line}: {jsontext.printable(cause, 300)}")


def _built(data: bytes, lines: dict[Place, int] | None = None) -> Any:
    from ruamel.yaml import YAML
    from ruamel.yaml.cyaml import CParser  # type: ignore[attr-defined]
    from ruamel.yaml.error import YAMLError

    try:
        return Builder(iter(CParser(data).get_event, None), lines).document()
    except YAMLError:
        # The fast parser refuses some YAML 1.2, such as {at: 09:00}; the slow one has the last word.
        return Builder(YAML(typ="safe", pure=True).parse(data), lines).document()


def _explained(error: Any, data: bytes) -> tuple[int, str]:
    index = (error.problem_mark or error.context_mark).line
    near = [line[:1000].decode(errors="replace") for line in data.splitlines()[max(index - 2, 0) : index + 1]]
    text = near[-1] if near else ""
    for number, line in enumerate(near, index + 2 - len(near)):
        for stray, cause in _STRAYS:
            if stray.match(line):
                return number, cause
    if "'\\t'" in str(error.problem):
        return index + 1, "YAML does not allow a tab here; use spaces"
    if _UNQUOTED_TOKEN.search(re.sub(r""""[^"]*"|'[^']*'""", "", text)):
        return index + 1, f"{error.problem}; {QUOTE_IT}"
    if error.context and error.context_mark:
        return (
            index + 1,
            f"{error.problem} ({error.context} that starts on line {error.context_mark.line + 1})",
        )
    return index + 1, str(error.problem)


def write(data: Any) -> str:
    """YAML that `read` turns into the same data."""
    from ruamel.yaml import YAML

    yaml = YAML(typ="safe", pure=True)
    yaml.width = 1 << 30
    yaml.indent(mapping=2, sequence=4, offset=2)
    output = io.StringIO()
    yaml.serialize(_node(data, yaml.resolver), output)
    return output.getvalue()


def _node(value: Any, resolver: Any) -> Any:
    from ruamel.yaml.nodes import MappingNode, ScalarNode, SequenceNode

    if isinstance(value, dict):
        pairs = [(_node(key, resolver), _node(item, resolver)) for key, item in value.items()]
        return MappingNode("tag:yaml.org,2002:map", pairs, flow_style=False)
    if isinstance(value, (list, tuple)):
        return SequenceNode(
            "tag:yaml.org,2002:seq", [_node(item, resolver) for item in value], flow_style=False
        )
    if value is None or isinstance(value, (int, float, Decimal)):
        text = jsontext.dumps(value).decode()
        return ScalarNode(resolver.resolve(ScalarNode, text, (True, False)), text)
    plain = value.isprintable() and isinstance(unquoted(value), str) and not value.startswith(("?", ":"))
    return ScalarNode("tag:yaml.org,2002:str", value, style=None if plain else '"')
