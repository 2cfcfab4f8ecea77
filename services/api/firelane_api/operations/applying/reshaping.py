"""What changing or pruning a table does to its records.

No record is rewritten, since each is converted when it is read. So the only long work is this survey, which
reads outside the transaction. A value that is written after it, and does not fit, is set aside and not lost.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

from sqlalchemy import Connection

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import Unacceptable
from firelane_api.operations.applying.edits import Edit, Edits
from firelane_api.operations.tables import dependants
from firelane_api.operations.tables.scanning import pages
from firelane_contracts import ids, topics
from firelane_contracts.definitions.tables import Table
from firelane_contracts.events import Told
from firelane_contracts.fields.converting import Conversion, described
from firelane_contracts.fields.records import BadValue, Record
from firelane_contracts.fields.values import as_text, is_empty, quoted
from firelane_contracts.fields.views import OWN
from firelane_contracts.problems import Problem
from firelane_store import outbox
from firelane_store.records import reading
from firelane_store.resources import Resource

_EXAMPLES = 3


async def survey(context: Context, caller: Caller, edits: Edits) -> None:
    """Adds to the warnings what will happen. Raises Unacceptable if a value would not fit."""
    errors: list[Problem] = []
    for edit in (edit for edit in edits.all if edit.kind == "table"):
        if edit.action == "trashed":
            count = await context.store.read(reading.count, edit.id)
            message = (
                f"it goes to the trash with {_records(count)}; apply it again within 30 days to keep them"
            )
            edits.warnings.append(Problem(edit.place, message))
        elif (
            edit.stored and isinstance(old := edit.stored.definition, Table) and isinstance(edit.saved, Table)
        ):
            effects = _Effects(edit, Conversion(old, edit.saved))
            if effects.touched:
                stored = Resource(edit.id, edit.name, edit.project, False, "", edit.stored.version, old)
                async for page in pages(context, stored):
                    effects.count(page)
            errors += effects.errors()
            edits.warnings += effects.warnings()
            if effects.touched:
                edits.warnings += await dependants.left_behind(context, caller, edits, edit)
        if isinstance(edit.saved, Table):
            edits.warnings += _shadowed(edit, edit.saved)
    if errors:
        raise Unacceptable(errors)


def reshape(connection: Connection, caller: Caller, edits: Edits, now: float) -> None:
    """Tells the maintainers what the survey found, in the transaction that saves the new versions."""
    for edit in (edit for edit in edits.all if edit.kind == "table" and edit.stored):
        if found := [warning.message for warning in edits.warnings if warning.path == edit.place]:
            pruned = edit.action == "trashed"
            told = Told(
                id=ids.derived(edit.id, edit.action, edit.version),
                kind="table_reshaped",
                at=now,
                title=f"{caller.name} {'pruned' if pruned else 'changed'} the table {edit.name}",
                detail="\n".join(f"{message[0].upper()}{message[1:]}." for message in found),
                path="/tables" if pruned else f"/tables/{edit.name}",
                maintainers_of=edit.project,
            )
            outbox.send(connection, topics.RUNS, told)


class _Effects:
    def __init__(self, edit: Edit, conversion: Conversion) -> None:
        self._place, self._conversion = edit.place, conversion
        self.gone = [
            name for name, to in conversion.becomes.items() if not conversion.new.named(name) or to is None
        ]
        self.touched = [*self.gone, *(name for name in conversion.retyped if name not in self.gone)]
        self._filled: Counter[str] = Counter()
        self._respelled: dict[str, str] = {}
        self._unfit: Counter[str] = Counter()
        self._examples: defaultdict[str, list[str]] = defaultdict(list)

    def count(self, records: list[Record]) -> None:
        for name in self.touched:
            for record in records:
                self._filled[name] += not is_empty(value := record.fields[name])
                if name in self._conversion.retyped:
                    self._try(name, value, record)

    def _try(self, name: str, value: object, record: Record) -> None:
        try:
            converted = self._conversion.converted(name, value)
        except BadValue as error:
            self._unfit[name] += 1
            if self._unfit[name] <= _EXAMPLES:
                self._examples[name].append(f"in {quoted(record.name)}, {error}")
            return
        if isinstance(value, str) and as_text(converted) != value:
            self._respelled.setdefault(name, f"; for one, {quoted(value)} becomes {quoted(converted)}")

    def errors(self) -> Iterator[Problem]:
        for name, examples in self._examples.items():
            to = self._conversion.retyped[name]
            way = (
                "say under `renamed` what each becomes"
                if self._conversion.new.fields[to].choice
                else "add a new field"
            )
            losing = f"{_records(self._unfit[name])} would lose a value"
            message = f"{losing}: {'; '.join(examples)}. Correct them, or {way}"
            yield Problem((*self._place, "fields", to), message)

    def warnings(self) -> Iterator[Problem]:
        return (Problem(self._place, message) for name in self.touched for message in self._fate(name))

    def _fate(self, name: str) -> Iterator[str]:
        conversion, held = self._conversion, _records(self._filled[name])
        if (to := conversion.becomes[name]) is None:
            yield (
                f"the field {name!r} is removed; its values in {held} are set aside, and return if it is"
                f" added again (to rename a field, give the new one `was: {name}`)"
            )
            return
        if name in self.gone:
            yield f"the field {name!r} is renamed to {to!r}, with its values in {held}"
        if name in conversion.retyped:
            old, new = conversion.old.fields[name], conversion.new.fields[to]
            if old.choice and new.choice:
                lost = ", ".join(repr(option) for option in old.choice if option not in new.choice)
                change = f"no longer offers {lost}"
            else:
                change = f"changes from {described(old)} to {described(new)}, converting {held}"
            yield f"the field {to!r} {change}{self._respelled.get(name, '')}"


def _shadowed(edit: Edit, table: Table) -> Iterator[Problem]:
    for own in OWN:
        if (name := table.named(own)) and not (own == "name" and name == table.naming):
            message = (
                f"{{{{record.{own}}}}} is the record's own {own}; this field is {{{{record.fields.{own}}}}}"
            )
            yield Problem((*edit.place, "fields", name), message)


def _records(count: int) -> str:
    return f"{count:,} record{'' if count == 1 else 's'}"
