"""Dead letters: one alert an hour, however many there are."""

from sqlalchemy import Connection

from firelane_contracts import ids, jsontext
from firelane_contracts.alerts import quoted
from firelane_contracts.moments import rfc3339
from firelane_notifier.alert import Alert
from firelane_notifier.memory import Memory
from firelane_notifier.subjects import alert_id
from firelane_platform.bus import Record
from firelane_platform.bus.dead_letters import DeadLetter

_FOLD_SECONDS = 3600


def read(record: Record) -> DeadLetter:
    try:
        return DeadLetter.read(record)
    except ValueError as error:
        # Rejecting it would put it back on the topic that it came from.
        return DeadLetter(record, "an unknown consumer", False, str(error), record.at)


def decide(_: Connection, memory: Memory, letters: list[DeadLetter], now: float) -> list[Alert]:
    # A replay rejects the same record anew, so its own time counts; but anyone may stamp a foreign record.
    fresh = memory.fresh({one.id: one.at if one.foreign else one.record.at for one in letters})
    if not fresh or not memory.first_within(_FOLD_SECONDS, "dead_letters", now):
        return []
    first = next(letter for letter in letters if letter.id in fresh)
    count = "A record" if len(fresh) == 1 else f"At least {len(fresh):,} records"
    detail = (
        f"{count} could not be handled and went to the dead-letter topic. The first came from"
        f" {first.record.topic} and was rejected by {first.group} at {rfc3339(first.at)}.\n\n"
        f"{quoted(first.cause)}\n\nThose of the next hour raise no further alert."
    )
    alert = Alert(
        id=alert_id("dead_letters", first.id),
        kind="dead_letters",
        at=now,
        title="Records were set aside as dead letters",
        detail=jsontext.printable(detail),
        # The cause may quote a record of any project.
        private=True,
        incident=ids.derived("dead_letters", first.id),
    )
    return [alert]
