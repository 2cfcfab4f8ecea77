"""Editing one definition: what it may refer to, and saving it without overwriting another's change."""

from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import Connection, or_, select

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import Conflict, Unacceptable, unacceptable
from firelane_api.operations import applying, defined
from firelane_api.operations.applying import Applied, Options
from firelane_api.operations.differences import differences
from firelane_api.operations.forms import parsed
from firelane_contracts.definitions import SECTIONS
from firelane_contracts.model import Kind, Model, Name
from firelane_contracts.problems import Problem
from firelane_platform.database.sql import among
from firelane_store.schema.definitions import definitions, versions
from firelane_store.schema.organization import projects, secrets


class Subject(NamedTuple):
    kind: Kind
    name: str
    project: str
    version: int = 0
    """The one that the editing started from, or 0 for a definition that is new."""


class Reach(NamedTuple):
    names: dict[str, list[str]]
    """By kind, secrets included."""
    written: dict[tuple[str, str], dict[str, Any]]


class Overtaken(Conflict):
    """Somebody saved the definition after the editing had started."""

    def __init__(self, started: dict[str, Any], present: dict[str, Any], saves: list[dict[str, Any]]) -> None:
        super().__init__(f"{saves[-1]['author']} has changed it since you opened it.")
        self.started = started
        self.present = present
        self.saves = saves
        """The `version`, `author` and `at` of each, oldest first."""


class _Naming(Model):
    name: Name
    project: Name


async def opened(context: Context, caller: Caller, kind: Kind, name: str) -> tuple[Subject, dict[str, Any]]:
    row = await context.store.read(defined.find_for, caller, kind, name, edit=True)
    return Subject(kind, name, row.project, row.version), defined.written(kind, row.content)


async def editable_projects(context: Context, caller: Caller) -> list[str]:
    query = select(projects.c.name).where(caller.readable(projects.c.name)).order_by(projects.c.name)
    names = await context.store.read(lambda connection: connection.scalars(query).all())
    return [name for name in names if caller.may_edit(name)]


async def reach(context: Context, caller: Caller, project: str, mentioned: Collection[str]) -> Reach:
    """What a definition in `project` may name. Of those, tables, apps and the `mentioned` are read too."""
    homes = select(projects.c.name).where(
        or_(projects.c.shared, projects.c.name == project), caller.readable(projects.c.name)
    )
    usable = (definitions.c.kind != "automation") & definitions.c.project.in_(homes)
    usable &= definitions.c.trashed_at.is_(None) & definitions.c.name.is_not(None)
    wanted = definitions.c.kind.in_(["table", "app"]) | among(definitions.c.name, list(mentioned))

    def read(connection: Connection) -> Reach:
        kept = connection.execute(select(*secrets.c["name", "project"]).where(secrets.c.project.in_(homes)))
        names = {"secret": sorted(name for name, home in kept if caller.may_edit(home))}
        for kind, name in sorted(connection.execute(select(*definitions.c["kind", "name"]).where(usable))):
            names.setdefault(kind, []).append(name)
        rows = connection.execute(defined.WITH_CONTENT.where(usable, wanted))
        return Reach(names, {(row.kind, row.name): defined.written(row.kind, row.content) for row in rows})

    return await context.store.read(read)


async def check(context: Context, caller: Caller, subject: Subject, definition: Any) -> Applied:
    """A dry run. The path of each problem starts with `name`, `project` or `definition`."""
    return await _apply(context, caller, subject, definition, Options(dry_run=True))


async def save(
    context: Context, caller: Caller, subject: Subject, definition: Any, *, activate: bool = False
) -> Applied:
    """Raises Overtaken, or Unacceptable with paths as `check` gives them."""
    while True:
        try:
            return await _apply(context, caller, subject, definition, Options(activate=activate))
        except Conflict:
            overtaken = await context.store.read(_overtaken, caller, subject)
            if overtaken is None:
                raise
            # An automation gets a new version with its workflow, though nobody has touched it.
            if differences(overtaken.started, overtaken.present):
                raise overtaken from None
            subject = subject._replace(version=overtaken.saves[-1]["version"])


async def _apply(
    context: Context, caller: Caller, subject: Subject, definition: Any, options: Options
) -> Applied:
    kind, name, project, version = subject
    parsed(_Naming, {"name": name, "project": project})
    place = (SECTIONS[kind], name)
    if not (options.dry_run and version):
        options = options._replace(expected={(kind, name): version})
    try:
        return await applying.apply(
            context, caller, {"project": project, place[0]: {name: definition}}, options
        )
    except Unacceptable as refused:
        raise Unacceptable([_within(place, problem) for problem in refused.problems]) from None
    except Conflict:
        if version:
            raise
        raise unacceptable("name", f"this name is taken by another {kind}") from None


def _within(place: tuple[str, str], problem: Problem) -> Problem:
    """A change to a workflow can also be a problem of an automation that runs it."""
    if problem.path == place and problem.message.startswith("this name is taken"):
        return Problem(("name",), problem.message)
    if problem.path[:2] == place:
        return Problem(("definition", *problem.path[2:]), problem.message)
    return problem if problem.path == ("project",) else Problem(("definition",), str(problem))


def _overtaken(connection: Connection, caller: Caller, subject: Subject) -> Overtaken | None:
    row = defined.find_for(connection, caller, subject.kind, subject.name, edit=True)
    own = versions.c.definition_id == row.id
    started = connection.scalar(select(versions.c.content).where(own, versions.c.version == subject.version))
    later = select(*versions.c["version", "author", "at"]).where(
        own, versions.c.version > subject.version, versions.c.version <= row.version
    )
    saves = [save._asdict() for save in connection.execute(later.order_by(versions.c.version))]
    if not saves:
        return None
    before = defined.written(subject.kind, started) if started else {}
    return Overtaken(before, defined.written(subject.kind, row.content), saves)
