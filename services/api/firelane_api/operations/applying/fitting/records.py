"""What can be wrong with triggers and steps on tables."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from firelane_api.operations.applying.fitting.record_tokens import fault, table_named
from firelane_api.operations.applying.fitting.site import Site
from firelane_contracts import references
from firelane_contracts.checks import under
from firelane_contracts.definitions.ai import SAVED_KINDS
from firelane_contracts.definitions.automation import Automation
from firelane_contracts.definitions.records import SavesToField, UpdateRecord
from firelane_contracts.definitions.steps import Step
from firelane_contracts.definitions.tables import Table, TableField
from firelane_contracts.definitions.workflow import Workflow
from firelane_contracts.fields import values
from firelane_contracts.fields.records import BadValue
from firelane_contracts.model import Place
from firelane_contracts.problems import Problem
from firelane_contracts.references import Token
from firelane_contracts.situations import Situation, situated
from firelane_contracts.templates import paths, spelled

_NO_RECORD = (
    "this step needs a triggering record, and this trigger brings none:"
    " use a record trigger, a schedule with a table, or find_records with for_each"
)


def problems(site: Site) -> Iterator[Problem]:
    definition = site.definition
    if isinstance(definition, Workflow):
        yield from _Steps(site, None, knows_trigger=False).problems(definition.steps)
    if not isinstance(definition, Automation):
        return
    table = definition.trigger.record_table
    steps = _Steps(site, table, knows_trigger=True)
    yield from _trigger_problems(site, definition)
    tokens = [*references.early_tokens(definition), *references.tokens_in(definition.task, ("task",))]
    yield from _token_problems(site, "record", table, tokens)
    yield from steps.problems(definition.steps or [])
    if isinstance(shared := definition.workflow and site.find("workflow", definition.workflow), Workflow):
        key = references.tokens_in(shared.concurrency.key, ("concurrency", "key"))
        for problem in (*_token_problems(site, "record", table, key), *steps.problems(shared.steps)):
            yield Problem(("workflow",), f"in the workflow {definition.workflow!r}, {problem}")


def _trigger_problems(site: Site, automation: Automation) -> Iterator[Problem]:
    if (trigger := automation.trigger.record) and (table := table_named(site, trigger.table)):
        for number, name in enumerate(trigger.fields):
            if table.named(name) is None:
                yield Problem(("trigger", "record", "fields", number), table.lacks(name))


def _token_problems(site: Site, root: str, table: str | None, tokens: Iterable[Token]) -> Iterator[Problem]:
    for token in tokens:
        in_a_key = len(token.place) == 2 and token.place[1] == "key"
        if table and token.path[:1] == (root,) and (why := fault(site, table, token.path[1:], in_a_key)):
            yield Problem(token.place, f"{spelled(token.path)} {why}")


class _Steps:
    def __init__(self, site: Site, triggering: str | None, knows_trigger: bool) -> None:
        self._site = site
        self._triggering = triggering
        self._knows_trigger = knows_trigger

    def problems(self, steps: list[Step]) -> Iterator[Problem]:
        for place, step, here in situated(steps):
            yield from self._of_tokens(place, step, here)
            yield from under((*place, step.kind), self._of_action(step, here))

    def _of_tokens(self, place: Place, step: Step, here: Situation) -> Iterator[Problem]:
        tokens = list(references.step_tokens(step, place))
        item = step.find_records.table if step.find_records else here.in_hand if here.item_is_record else None
        yield from _token_problems(self._site, "record", self._triggering, tokens)
        yield from _token_problems(self._site, "item", item, tokens)
        if step.wait and any(token.path[:1] == ("record",) for token in tokens):
            yield from under((*place, "wait"), self._needs(self._triggering))

    def _of_action(self, step: Step, here: Situation) -> Iterator[Problem]:
        action, current = getattr(step, step.kind), here.in_hand or self._triggering
        if step.create_record and (table := table_named(self._site, step.create_record.table)):
            yield from _value_problems(table, "fields", step.create_record.fields, values.parse)
        elif update := step.update_record:
            targets = {None: current, "record": self._triggering, "item": here.in_hand, "found": here.found}
            yield from self._needs(targets[update.target])
            yield from self._of_update(update, targets[update.target])
        elif isinstance(action, SavesToField) and action.save_to:
            yield from under(("save_to",), self._needs(current))
            if table := table_named(self._site, current):
                yield from _saving_problems(table, step, action.save_to)

    def _of_update(self, update: UpdateRecord, name: str | None) -> Iterator[Problem]:
        if (table := table_named(self._site, name)) and update.link:
            if (known := table.named(update.link)) is None:
                yield Problem(("link",), table.lacks(update.link))
                return
            name = table.fields[known].link
            if (table := table_named(self._site, name)) is None:
                why = (
                    f"leads to {name!r}, which belongs to a private project"
                    if name
                    else "is not a link field"
                )
                yield Problem(("link",), f"{known} {why}")
        if table:
            yield from _value_problems(table, "set", update.set, values.parse)
            yield from _value_problems(table, "increase", update.increase, values.amount)
            yield from _value_problems(table, "decrease", update.decrease, values.amount)

    def _needs(self, table: str | None) -> Iterator[Problem]:
        if table is None and self._knows_trigger:
            yield Problem((), _NO_RECORD)


def _saving_problems(table: Table, step: Step, typed: str) -> Iterator[Problem]:
    if (name := table.named(typed)) is None:
        yield Problem(("save_to",), table.lacks(typed))
    elif step.ai and (kind := table.fields[name].kind) not in SAVED_KINDS:
        message = f"{name} is a {kind} field, and an answer can be saved to: {', '.join(SAVED_KINDS)}"
        yield Problem(("save_to",), message)


def _value_problems(
    table: Table, key: str, given: Mapping[str, Any], rule: Callable[[TableField, Any], Any]
) -> Iterator[Problem]:
    """A value with tokens is only known when the step runs."""
    for name, value in given.items():
        stand_in = 0 if rule is values.amount else None
        try:
            values.parse_all(table, {name: stand_in if any(paths(value)) else value}, rule)
        except BadValue as error:
            yield Problem((key, name), str(error))
