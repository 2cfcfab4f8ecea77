"""What a rehearsal cannot know, as far as that bears on this automation."""

from collections.abc import Iterator

from sqlalchemy import Connection, select

from firelane_api.operations.rehearsing.stage import Stage
from firelane_contracts import references
from firelane_contracts.definitions.steps import walk
from firelane_contracts.moments import rfc3339
from firelane_contracts.plans import Plan
from firelane_contracts.rehearsal.comparing import Comparison
from firelane_contracts.rehearsal.sends import ANSWERS
from firelane_contracts.rehearsal.tally import MOST_RECIPIENTS, Tally
from firelane_contracts.seen import Wanted
from firelane_store.records.shapes import StoredTable
from firelane_store.schema.definitions import definitions
from firelane_store.schema.records import record_changes
from firelane_store.sight import Sight

Note = tuple[str, str]

_ANSWERED = {"http", "connector", "ai", "agent", "python", "approval", "wait_for_event"}


def note(connection: Connection, stage: Stage, tally: Tally, comparison: Comparison | None) -> None:
    plan = tally.plan
    if stage.capped:
        stage.notes["window"] = f"{stage.capped}, so the figures start from {rfc3339(stage.since)[:10]}."
    if comparison and comparison.uncompared:
        compared = f"{comparison.common - comparison.uncompared:,} of the {comparison.common:,}"
        stage.notes["comparison"] = f"Requests are compared for the first {compared} fires that both have."
    if len(tally.contacts) >= MOST_RECIPIENTS:
        stage.notes["recipients"] = f"Only the first {MOST_RECIPIENTS:,} recipients are followed."
    stage.notes.update(
        [*_of_tables(connection, stage, plan), *_of_steps(plan), *_of_trigger(connection, plan)]
    )


def _of_tables(connection: Connection, stage: Stage, plan: Plan) -> Iterator[Note]:
    sight = Sight(connection, plan.project)
    if not (plan.trigger and plan.record_table and sight.definition(plan.record_table)):
        return
    table, trigger = sight.table(plan.record_table), plan.trigger.record
    fields, read = table.definition.fields, _read(table, plan.wants["record"])
    if trigger and trigger.on == "updated" and trigger.fields:
        read |= {name for typed in trigger.fields if (name := table.definition.named(typed))}
    if hidden := sorted(name for name in read if not fields[name].history):
        yield (
            "fields_out_of_history",
            f"Kept out of history, and so empty in every change: {', '.join(hidden)}.",
        )
    if linking := sorted(name for name in read if fields[name].kind in ("link", "people")):
        yield (
            "linked_records",
            f"What {', '.join(linking)} leads to is read as it is now, not as it then was.",
        )
    linked = {link for name in linking if (link := fields[name].link) and sight.definition(link)}
    if lost := sorted(name for name in linked if _has_lost_records(connection, stage, sight.table(name))):
        detail = f"Records of {', '.join(lost)} have been deleted for good. A link to one shows only its id."
        yield "deleted_records", detail


def _read(table: StoredTable, wants: Wanted) -> set[str]:
    names = {table.definition.named(key) for key in wants}
    if "name" in wants:
        names.add(table.definition.naming)
    return {name for name in names if name}


def _has_lost_records(connection: Connection, stage: Stage, table: StoredTable) -> bool:
    log = record_changes.c
    query = select(log.seq).where(log.table_id == table.id, stage.holds(log.seq), log.kind == "deleted")
    return connection.scalar(query.limit(1)) is not None


def _of_steps(plan: Plan) -> Iterator[Note]:
    assert plan.trigger is not None
    steps = [step for _, step in walk(plan.target.steps)]
    kinds = {step.kind for step in steps}
    roots = {token.path[0] for token in references.tokens_of_steps(plan.target.steps) if token.path}
    if kinds & _ANSWERED or roots & (ANSWERS - {"found"}):
        detail = (
            "Nothing is sent, so nothing answers. Each step is taken to succeed, an answer shows as"
            " [unknown: …], and what hangs on one is marked as uncertain."
        )
        yield "outside_responses", detail
    if "find_records" in kinds:
        yield "found_records", "Nothing is searched for. Steps for each record found are shown once."
    if plan.agent or "agent" in kinds:
        yield "agent", "What an agent would have done, and whom it would have written to, is up to its model."
    tables, event = {plan.record_table, *plan.trigger.watched} - {None}, plan.trigger.event
    if any(
        (tables and (step.update_record or getattr(getattr(step, step.kind), "save_to", None)))
        or (step.create_record and step.create_record.table in tables)
        or (step.emit and event and step.emit.event == event.name)
        for step in steps
    ) or (plan.trigger.table and plan.trigger.table.writes):
        detail = (
            "Its own writes are not made, so they neither set it off again nor change what later fires see."
            " What it really wrote in the past is part of the history."
        )
        yield "own_writes", detail


def _of_trigger(connection: Connection, plan: Plan) -> Iterator[Note]:
    trigger = plan.trigger
    assert trigger is not None
    lanes = (plan.target.concurrency, trigger.schedule, trigger.table)
    if any(lane and lane.overlap in ("skip", "replace") for lane in lanes):
        yield (
            "overlap",
            "How long a run would have taken is unknown, so none is skipped or replaced for overlap.",
        )
    if trigger.schedule or trigger.watched or trigger.event:
        return
    if connection.scalar(select(definitions.c.id).where(definitions.c.id == plan.id)) is None:
        yield "no_history", f"It has never been saved, so its {trigger.kind} trigger has kept no fires."
    elif not trigger.manual:
        yield "not_listening", "Only what reached it while it was active or paused is kept."
