"""What an author may put in a definition, and what they are told of other people's."""

from collections.abc import Iterable, Iterator, Mapping

from firelane_api.callers import Caller
from firelane_api.errors import Conflict, Forbidden
from firelane_api.operations.applying.edits import Edit
from firelane_api.operations.applying.snapshots import Snapshot
from firelane_contracts import references
from firelane_contracts.definitions import SECTIONS, Definitions
from firelane_contracts.definitions.automation import Automation
from firelane_contracts.model import Kind, Model
from firelane_contracts.moments import rfc3339
from firelane_contracts.problems import Problem

_KINDS = {section: kind for kind, section in SECTIONS.items()}
_ELSEWHERE = Problem((), "this does not fit a definition in a project that you cannot see; an admin can")


def refuse_outdated(expected: Mapping[tuple[Kind, str], int], project: str, snapshot: Snapshot) -> None:
    for (kind, name), version in expected.items():
        stored = snapshot.stored.get((kind, name))
        if stored is None and version:
            raise Conflict(f"The {kind} {name!r} no longer exists.", version=0)
        # For a name in another project, the planner says that it is taken.
        if stored and stored.project == project and stored.version != version:
            at = rfc3339(stored.saved_at)
            detail = f"{stored.author} saved version {stored.version} of the {kind} {name!r} at {at}."
            raise Conflict(detail, version=stored.version, author=stored.author, at=at)


def refuse_forbidden(caller: Caller, edit: Edit, definition: Model) -> None:
    before = edit.stored.definition if edit.stored else None
    if _signature(definition) == "none" and _signature(before) not in (None, "none"):
        caller.must_be_in_person(f"clear the signing secret of {edit.name!r}")
    if caller.is_admin:
        return
    if edit.kind == "mailbox" or _bindings(definition) - _bindings(before):
        raise Forbidden(
            f"Only an admin may bind a mailbox or a Kafka topic, as the {edit.kind} {edit.name!r} would."
        )


def secrets_out_of_reach(
    caller: Caller, edit: Edit, definition: Model, snapshot: Snapshot
) -> Iterator[Problem]:
    """Whoever names a secret can send it anywhere, so sharing its project is not enough."""
    for place, kind, name in references.uses(definition):
        home = snapshot.home_of_secret(name) if kind == "secret" and not caller.is_admin else None
        if home and home != edit.project and not caller.may_edit(home):
            whose = f"a maintainer of {home!r}" if caller.may_read(home) else "its maintainers"
            yield Problem((*edit.place, *place), f"only an admin or {whose} may use the secret {name!r}")


def veiled(
    problems: Iterable[Problem], caller: Caller, file: Definitions, snapshot: Snapshot
) -> list[Problem]:
    """A change to something shared is checked against what uses it, which may be private."""

    def is_hidden(problem: Problem) -> bool:
        section, name = map(str, (*problem.path, "", "")[:2])
        stored = snapshot.stored.get((_KINDS[section], name)) if section in _KINDS else None
        return bool(stored and not caller.may_read(stored.project) and name not in getattr(file, section))

    return list(dict.fromkeys(_ELSEWHERE if is_hidden(problem) else problem for problem in problems))


def _signature(definition: Model | None) -> str | None:
    webhook = definition.trigger.webhook if isinstance(definition, Automation) else None
    return webhook.signature if webhook else None


def _bindings(definition: Model | None) -> set[str]:
    uses = references.uses(definition) if definition else ()
    bindings = {use.name for use in uses if use.kind == "mailbox"}
    if isinstance(definition, Automation) and (
        bound := definition.trigger.mailbox or definition.trigger.kafka
    ):
        bindings.add(bound.model_dump_json())
    return bindings
