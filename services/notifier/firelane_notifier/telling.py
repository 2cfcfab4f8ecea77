"""Messages for certain people: an alert of their own for each of them."""

from collections.abc import Iterator

from sqlalchemy import Connection

from firelane_contracts import ids, jsontext
from firelane_contracts.alerts import PERSONAL
from firelane_contracts.events import Told
from firelane_notifier import subjects
from firelane_notifier.alert import Alert
from firelane_notifier.memory import Memory
from firelane_notifier.people import People
from firelane_notifier.subjects import Subject

_LONGEST_TITLE = 200
_LONGEST_DETAIL = 25_000
_NO_ACCOUNT = (
    "You are named as an approver, and this address has no account in Firelane yet."
    " Ask an admin to invite it. Once you have signed in, the link shows what you are asked."
)


def decide(connection: Connection, memory: Memory, messages: list[Told], _: float) -> list[Alert]:
    # By the message's own id, or a redelivery would reach whoever has become a maintainer since.
    fresh = memory.fresh({told.id: told.at for told in messages})
    new = [told for told in messages if told.id in fresh]
    if not new:
        return []
    about = subjects.load(connection, (told.definition for told in new if told.definition))
    people = People(connection)
    return [alert for told in new for alert in _copies(told, about.get(told.definition or ""), people)]


def _copies(told: Told, subject: Subject | None, people: People) -> Iterator[Alert]:
    alert = Alert(
        id=told.id,
        kind=told.kind,
        at=told.at,
        title=jsontext.printable(" ".join(told.title.split()), _LONGEST_TITLE),
        detail=jsontext.printable(told.detail, _LONGEST_DETAIL),
        path=told.path,
        run=told.run,
        for_admins=False,
        **(subject.facts() if subject else {"project": told.maintainers_of, "private": True}),
    )

    def copy(to: str, **facts: object) -> Alert:
        return alert.model_copy(update={"id": ids.derived(told.id, to), "channels": ["email"], **facts})

    for person in _hearers(told, alert, people):
        yield copy(person, person=person)
    for address in told.addresses:
        yield copy(address, address=address, title="Your approval is needed", detail=_NO_ACCOUNT)
    if told.kind not in PERSONAL:
        yield copy("organization", channels=["slack", "webhook"])


def _hearers(told: Told, alert: Alert, people: People) -> list[str]:
    named = {*told.people, *people.maintainers(told.maintainers_of), *(people.admins if told.admins else ())}
    reached = [person for person in named if people.may_hear(person, alert)]
    if reached or told.kind in PERSONAL:
        return reached
    return people.maintainers(alert.project) or people.admins
