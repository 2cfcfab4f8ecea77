"""Applying definitions files, with each error at its file and line."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, BinaryIO

import click

from firelane_cli.client import Client, Refused, located
from firelane_cli.output import Failure
from firelane_contracts import sources
from firelane_contracts.sources import Source


class Faults(Failure):
    """Shown with nothing before `FILE:LINE:`, which editors can then follow."""

    def show(self, file: Any = None) -> None:
        click.echo(self.message, err=True)


class Bundle:
    """The files of one project, as one document: they may refer to each other, and none prunes another."""

    def __init__(self, files: Sequence[Source]) -> None:
        self._first = files[0]
        self._origins: dict[tuple[Any, ...], Source] = {}
        self.document: dict[str, Any] = {}
        for file in files:
            for section, entries in file.data.items():
                if entries is not None:
                    self._add(file, section, entries)

    def faults(self, problems: Iterable[tuple[Sequence[str | int], str]]) -> Faults:
        return Faults(*(f"{self._place(path)}: {located(list(path), text)}" for path, text in problems))

    def validate(self) -> None:
        """What can be told without a server."""
        from firelane_contracts import checks, problems
        from firelane_contracts.definitions import Definitions

        try:
            found = list(checks.file_problems(problems.parse(Definitions, self.document)))
        except problems.Invalid as invalid:
            found = invalid.problems
        if found:
            raise self.faults(found)

    def apply(self, api: Client, **options: bool) -> Any:
        try:
            return api.call("POST", "apply", body=self.document, **options)
        except Refused as refusal:
            if not refusal.errors:
                raise
            raise self.faults((error["path"], error["message"]) for error in refusal.errors) from None

    def _add(self, file: Source, section: str, entries: Any) -> None:
        known = self.document.get(section, {})
        if not isinstance(known, dict):
            return
        self._origins[section,] = file
        if not isinstance(entries, dict):
            self.document[section] = entries
            return
        for name in entries:
            if name in known:
                here = f"{file.name}:{file.line((section, name))}"
                raise Faults(f"{here}: {section}.{name} is also defined at {self._place((section, name))}")
            self._origins[section, name] = file
        self.document[section] = known | entries

    def _place(self, path: Sequence[str | int]) -> str:
        file = self._origins.get(tuple(path[:2])) or self._origins.get(tuple(path[:1]), self._first)
        return f"{file.name}:{file.line(path)}"


def bundles(files: Iterable[BinaryIO]) -> list[Bundle]:
    """One for each project, in the order of the files."""
    projects: dict[str, list[Source]] = {}
    for source in _read(files):
        projects.setdefault(str(source.data.get("project") or "default"), []).append(source)
    return [Bundle(group) for group in projects.values()]


def _read(files: Iterable[BinaryIO]) -> Iterator[Source]:
    from firelane_contracts.yaml_values import MAX_BYTES

    for file in files:
        try:
            source = sources.read(file.read(MAX_BYTES + 1), file.name)
        except sources.SourceError as error:
            raise Faults(str(error)) from None
        if not isinstance(source.data, dict):
            raise Faults(f"{file.name}:1: the file must be a mapping, with keys such as automations")
        yield source
