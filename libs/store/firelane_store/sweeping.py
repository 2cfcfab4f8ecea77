"""A schedule with a table: from one slot to a run for each matching record.

The slot waits in the database until its records are chosen and admitted in one transaction. So overlap is
judged once for all of them, and nothing that is delivered twice can choose again.
"""

from collections.abc import Sequence
from functools import partial

from sqlalchemy import Connection, insert, select

from firelane_contracts import ids, topics
from firelane_contracts.admission import Admitted, decide
from firelane_contracts.events import Fire, Refusal, Told
from firelane_contracts.plans import Plan
from firelane_contracts.record_fires import RecordRule
from firelane_contracts.roots import FireRoots
from firelane_contracts.rules import Rules
from firelane_contracts.statuses import LIVE
from firelane_platform.database.bulk import inserts
from firelane_store import admission, outbox, rotation, sight, spending
from firelane_store.outbox import Store
from firelane_store.schema.runs import NOT_SUCCEEDED, pruned_ids, runs
from firelane_store.schema.triggers import sweeps
from firelane_store.sequence import next_seq
from firelane_store.sight import Matches, Sight, Unreachable

_INSERT = inserts(sweeps)


def owe(connection: Connection, slots: Sequence[Fire]) -> None:
    """Leave these slots to a scheduler."""
    rows = [{"seq": next_seq(), "definition_id": slot.definition, "fire": slot.encode()} for slot in slots]
    _INSERT(connection, rows)


async def choose(store: Store, plan: Plan, slot: Fire) -> list[Fire]:
    """The slot's fires: one for each record, and an entry if it has none or left some out."""
    assert plan.trigger is not None and plan.trigger.schedule is not None and plan.record_table
    limit, table = plan.trigger.schedule.limit, plan.record_table
    try:
        rule = await store.read(_rule, plan, table)
        probe = _probe(rule, slot)
        past = await store.read(rotation.last_taken, plan.id)
        matches = await sight.search(
            store, plan.project, table, plan.wants["record"], partial(rule.holds, probe), limit, past
        )
        return await store.read(_fires, plan, slot, matches)
    except Unreachable as error:
        return [passed_over(slot, "no_record", f"{error}.")]


def admit(
    connection: Connection, plan: Plan, slot: Fire, fires: list[Fire], rules: Rules, now: float
) -> list[Admitted]:
    """Does nothing for a slot that has had its turn. The caller holds the automation's gates."""
    if admission.known(connection, [slot.id]):
        return []
    if slot.slot and fires[0].id != slot.id:
        # No run has the slot's own id, by which a backfill knows what is done.
        connection.execute(insert(pruned_ids).values(seq=next_seq(), id=slot.id))
    if (left_out := fires[-1].refusal) and left_out.reason == "record_limit":
        rotation.stop_at(connection, plan.id, str((fires[-2].origin or {})["record"]), now)
        outbox.send(connection, topics.RUNS, _over_the_limit(plan, left_out, now))
    elif not left_out:
        rotation.reset(connection, plan.id)
    arrivals = []
    for fire in fires:
        roots = FireRoots(fire, fire.body.inline_bytes() if fire.body else b"", plan.trigger, plan.inputs)
        arrivals.append(decide(fire, fire.encode(), plan, roots, now))
    spending.screen(connection, arrivals, rules.ai, now)
    return admission.admit(connection, arrivals, now)


def live_runs(connection: Connection, definition: str, most: int | None = None) -> dict[int, str]:
    """Their ids, by `seq`."""
    query = select(runs.c.seq, runs.c.id).where(runs.c.definition_id == definition, NOT_SUCCEEDED).limit(most)
    return {
        seq: id for status in LIVE for seq, id in connection.execute(query.where(runs.c.status == status))
    }


def passed_over(slot: Fire, reason: str, detail: str, count: int | None = None) -> Fire:
    refusal = Refusal(status="skipped", reason=reason, detail=detail, count=count)
    return slot.model_copy(update={"refusal": refusal})


def _over_the_limit(plan: Plan, left_out: Refusal, now: float) -> Told:
    return Told(
        id=ids.derived(plan.id, "record_limit", plan.version),
        kind="record_limit",
        at=now,
        title=f"Automation {plan.name} left records out",
        detail=f"{left_out.detail} To take more at once, raise `limit` on its schedule.",
        path=f"/automations/{plan.name}",
        maintainers_of=plan.project,
        definition=plan.id,
    )


def _rule(connection: Connection, plan: Plan, table: str) -> RecordRule:
    within = Sight(connection, plan.project)
    within.must_have(table, plan.wants_at_admission)
    return within.rule(plan)


def _probe(rule: RecordRule, slot: Fire) -> Fire:
    """A fire of the slot, to judge records by and to carry them."""
    details = slot.model_dump(include={"slot", "timing", "by", "inputs", "traceparent"})
    return rule.fire(slot.id, slot.at, **details)


def _fires(connection: Connection, plan: Plan, slot: Fire, matches: Matches) -> list[Fire]:
    rule = Sight(connection, plan.project).rule(plan, slot.status)
    if not matches.views:
        return [passed_over(slot, "no_record", f"No record of the table {plan.record_table} matched.")]
    probe = _probe(rule, slot)
    fires = [
        rule.carrying(probe.model_copy(update={"id": ids.derived(slot.id, "record", view["id"])}), view)
        for view in matches.views
    ]
    if more := matches.left_out:
        detail = (
            f"It ran for {len(fires):,} matching records, its limit, and left out {more:,}."
            " The next slot carries on from there."
        )
        note = slot.model_copy(update={"id": ids.derived(slot.id, "left_out")})
        fires.append(passed_over(note, "record_limit", detail, more))
    return fires
