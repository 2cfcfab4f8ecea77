"""The daily limit and the monthly budget. A call holds the most that it could cost until it is answered."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select

from firelane_contracts import ids, topics
from firelane_contracts.admission import Arrival, Verdict
from firelane_contracts.definitions.ai import AiRules
from firelane_contracts.events import Told
from firelane_platform.database.sql import lock, upsert
from firelane_platform.models.messages import Usage
from firelane_store import outbox
from firelane_store.schema.ai import ai_days, ai_holds

REASONS = ("ai_daily_limit", "ai_budget")

_COUNTS = [column.name for column in ai_days.c if column.name != "day"]
_TOKENS = ai_days.c.input_tokens + ai_days.c.output_tokens + ai_days.c.unanswered_tokens
_COST = ai_holds.c["day", "tokens"]
_KEPT_SECONDS = 2 * 86400


class Hold(NamedTuple):
    id: str
    """The same for every try of one call."""
    day: str
    tokens: int
    expires_at: float


class Standing(NamedTuple):
    conversations: int
    """Today's."""
    spent: int
    """This month's tokens."""
    held: int


def day_of(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).date().isoformat()


def standing(connection: Connection, now: float) -> Standing:
    today = day_of(now)
    first = f"{today[:7]}-01"
    holds = select(func.sum(ai_holds.c.tokens)).where(ai_holds.c.day >= first)
    parts = (
        select(ai_days.c.conversations).where(ai_days.c.day == today),
        select(func.sum(_TOKENS)).where(ai_days.c.day >= first),
        holds.where(ai_holds.c.expires_at <= now),
        holds.where(ai_holds.c.expires_at > now),
    )
    row = connection.execute(select(*(part.scalar_subquery() for part in parts))).one()
    conversations, spent, lapsed, held = (int(value or 0) for value in row)
    return Standing(conversations, spent + lapsed, held)


def screen(connection: Connection, arrivals: Iterable[Arrival], rules: AiRules, now: float) -> None:
    """While a limit is reached, turn away the fires that need a model before any of their steps runs."""
    asking = [one for one in arrivals if one.plan.uses_model and not one.verdict]
    if asking and (verdict := _refusal(connection, standing(connection, now), rules, now, True)):
        for arrival in asking:
            arrival.verdict, arrival.gates = verdict, None


def reserve(connection: Connection, hold: Hold, opens: bool, rules: AiRules, now: float) -> Verdict | bool:
    """Whether the call may go, or why it never may. False: the calls in flight could use up the budget."""
    lock(connection, "ai", ["spending"])
    earlier = connection.execute(select(ai_holds).where(ai_holds.c.id == hold.id)).first()
    opens = opens and earlier is None
    now_standing = standing(connection, now)
    if earlier and earlier.expires_at > now:
        lapse(connection, Hold(*earlier))
        now_standing = standing(connection, now)
    if verdict := _refusal(connection, now_standing, rules, now, opens):
        return verdict
    if now_standing.spent + now_standing.held >= rules.monthly_budget:
        return False
    if earlier:
        connection.execute(delete(ai_holds).where(ai_holds.c.id == hold.id))
        _add(connection, earlier.day, unanswered_tokens=earlier.tokens)
    connection.execute(insert(ai_holds), hold._asdict())
    _add(connection, hold.day, conversations=int(opens), calls=1)
    return True


def settle(connection: Connection, hold: Hold, usage: Usage) -> None:
    if _let_go(connection, hold):
        _add(connection, hold.day, input_tokens=usage["input_tokens"], output_tokens=usage["output_tokens"])


def release(connection: Connection, hold: Hold) -> None:
    """The provider turned the call away. The row stays, to show the next try that it has been counted."""
    connection.execute(ai_holds.update().where(*_is(hold)).values(tokens=0, expires_at=0))


def lapse(connection: Connection, hold: Hold) -> None:
    """No answer came, so it is taken to have cost all that it could."""
    connection.execute(ai_holds.update().where(*_is(hold)).values(expires_at=0))


def _is(hold: Hold) -> tuple[ColumnElement[bool], ...]:
    """This very try: a runner that has lost its run must not touch its successor's hold."""
    return ai_holds.c.id == hold.id, ai_holds.c.expires_at == hold.expires_at


def _let_go(connection: Connection, hold: Hold) -> bool:
    lock(connection, "ai", ["spending"])
    stale = ai_holds.c.day < day_of(hold.expires_at - _KEPT_SECONDS)
    for day, tokens in connection.execute(delete(ai_holds).where(stale).returning(*_COST)).all():
        _add(connection, day, unanswered_tokens=tokens)
    return connection.execute(delete(ai_holds).where(*_is(hold))).rowcount > 0


def _add(connection: Connection, day: str, **counts: int) -> None:
    row = upsert(connection, ai_days).values(day=day, **dict.fromkeys(_COUNTS, 0) | counts)
    more = {name: ai_days.c[name] + count for name, count in counts.items()}
    connection.execute(row.on_conflict_do_update(index_elements=["day"], set_=more))


def _refusal(
    connection: Connection, used: Standing, rules: AiRules, now: float, opens: bool
) -> Verdict | None:
    today = day_of(now)
    if used.spent >= rules.monthly_budget:
        reason, period, setting = "ai_budget", today[:7], "monthly_budget"
        what = f"The monthly AI budget of {rules.monthly_budget:,} tokens is used up"
    elif opens and used.conversations >= rules.daily_limit:
        reason, period, setting = "ai_daily_limit", today, "daily_limit"
        what = f"The daily AI safety limit of {rules.daily_limit:,} conversations has been reached"
    else:
        return None
    advice = (
        f"{what} for {period} (UTC). Fires that need a model are recorded as skipped and will not be run"
        f" later. To go on now, raise ai.{setting} in the settings."
    )
    id = ids.derived("ai_limit", period, getattr(rules, setting))
    told = Told(id=id, kind="ai_limit", at=now, title=what, detail=advice, path="/settings", admins=True)
    outbox.send(connection, topics.RUNS, told)
    return Verdict("skipped", reason, f"{what}.")
