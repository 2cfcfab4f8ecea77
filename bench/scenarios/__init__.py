"""Each scenario, and the systems that it is measured on."""

from collections.abc import Callable
from typing import NamedTuple

from bench.scenarios import (
    aging,
    interfaces,
    latency,
    mail,
    memory,
    rates,
    rehearsal,
    replay,
    schedules,
    steps,
    triggers,
)
from bench.systems import OURS


class Scenario(NamedTuple):
    measure: Callable
    systems: tuple = OURS
    leaves_work: bool = False
    """Whether the next scenario needs a new deployment."""
    alternates: bool = False
    """Whether all systems are up together and take their rounds in turn."""
    scales: tuple = (1,)
    """The multiples of its usual size at which it is measured."""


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
    "triggers": Scenario(triggers.triggers, leaves_work=True, scales=(1, 10)),
    "steps": Scenario(steps.steps, leaves_work=True, scales=(1, 10)),
    "interfaces": Scenario(interfaces.interfaces, leaves_work=True, scales=(1, 10)),
    "soak": Scenario(aging.soak, leaves_work=True),
}
