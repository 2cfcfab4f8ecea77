"""What keeps an automation from being active."""

from collections.abc import Iterator

from firelane_contracts import checks
from firelane_contracts.problems import Problem
from firelane_contracts.rules import Rules
from firelane_store.lifecycle import AutomationState


def obstacles(state: AutomationState, rules: Rules) -> Iterator[Problem]:
    """Paths start inside the automation."""
    yield from senders_missing(state)
    yield from checks.too_frequent(state.trigger, rules)
    for name, complaint in state.plan.target.input_complaints(state.plan.inputs).items():
        yield Problem(("inputs", name), complaint)


def senders_missing(state: AutomationState) -> Iterator[Problem]:
    email = state.trigger.email
    if email and not email.allow and not (state.endpoint and state.endpoint.open):
        message = "an email trigger cannot be active with an empty allowlist: list who may send to it"
        yield Problem(("trigger", "email", "allow"), message)


def limits_missing(state: AutomationState) -> Iterator[Problem]:
    email = state.trigger.email
    for limit in ("per_minute", "per_day"):
        if email and getattr(email, limit) is None:
            yield Problem(("trigger", "email", limit), f"a trigger that is open to any sender needs {limit}")


def time_passed(state: AutomationState, now: float) -> Iterator[Problem]:
    schedule = state.trigger.schedule
    if schedule and schedule.at and schedule.calendar.after(now) is None:
        yield Problem(("trigger", "schedule", "at"), f"{schedule.at} has passed, so this would never fire")
