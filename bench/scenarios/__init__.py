"""Each scenario, and the systems that it is measured on."""

from collections.abc import Callable
from typing import NamedTuple

from bench.scenarios import aging, latency, mail, memory, rates, rehearsal, replay, schedules
from bench.systems import OURS


class Scenario(NamedTuple):
    measure: Callable
    systems: tuple = OURS
    leaves_work: bool = False
    """Whether the next scenario needs a new deployment."""
    alternates: bool = False
    """Whether all systems are up together and take their rounds in turn."""


SCENARIOS = {
    "footprint": Scenario(memory.footprint, ("embedded",)),
    "main": Scenario(rates.main, (*OURS, "celery", "dbos"), alternates=True),
    "latency": Scenario(latency.latency, (*OURS, "celery", "dbos", "dbos-queue")),
    "keyed": Scenario(rates.keyed),
    "slow-sink": Scenario(rates.slow_sink, (*OURS, "celery")),
    "many": Scenario(rates.many),
    "mail": Scenario(mail.mail, (*OURS, "aiosmtpd"), alternates=True),
    "replay": Scenario(replay.replay),
    "bodies": Scenario(rates.bodies, (*OURS, "celery", "dbos")),
    "fairness": Scenario(latency.fairness),
    "schedules": Scenario(schedules.schedules, leaves_work=True),
    "waiting": Scenario(memory.waiting, leaves_work=True),
    "backlog": Scenario(memory.backlog, leaves_work=True),
    "rehearsal": Scenario(rehearsal.rehearsal, leaves_work=True),
    "pages": Scenario(aging.pages, leaves_work=True),
    "soak": Scenario(aging.soak, leaves_work=True),
}
