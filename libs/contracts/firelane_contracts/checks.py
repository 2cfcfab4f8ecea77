"""What can be wrong with definitions that have the right shape. Each problem has the path of its value."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from firelane_contracts import references, topics
from firelane_contracts.definitions import Definitions
from firelane_contracts.definitions.automation import Automation
from firelane_contracts.definitions.steps import Step, walk
from firelane_contracts.definitions.trigger import Trigger
from firelane_contracts.definitions.workflow import Workflow
from firelane_contracts.model import Place
from firelane_contracts.problems import Problem
from firelane_contracts.quantities import in_words
from firelane_contracts.references import Token
from firelane_contracts.roots import ROOTS_BY_TRIGGER
from firelane_contracts.rules import Rules
from firelane_contracts.templates import spelled

MAX_NESTING = 3

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_TRIGGER_ROOTS = frozenset(root for roots in ROOTS_BY_TRIGGER.values() for root in roots)
_OF_A_RUN = ("secrets", "steps", "item", "run")
_OUR_TOPICS = (*topics.COMPACTED_BY_NAME, "dead-letters")


def under(place: Place, problems: Iterable[Problem]) -> list[Problem]:
    return [Problem((*place, *problem.path), problem.message) for problem in problems]


def file_problems(file: Definitions) -> Iterator[Problem]:
    """Everything that the file alone shows."""
    yield from unstorable(file.written())
    for name, workflow in file.workflows.items():
        yield from under(("workflows", name), _workflow_problems(workflow))
    for name, automation in file.automations.items():
        yield from under(("automations", name), _automation_problems(automation))


def unstorable(value: Any) -> Iterator[Problem]:
    for place, text in references.texts(value):
        if found := _UNSTORABLE.search(text):
            yield Problem(place, f"text cannot hold the character U+{ord(found[0]):04X}")


def misfits(automation: Automation, workflow: Workflow) -> Iterator[Problem]:
    """Why `automation` cannot run the shared `workflow`."""
    for name, complaint in workflow.input_complaints(automation.inputs).items():
        yield Problem(("inputs", name), f"for the workflow {automation.workflow!r}, {complaint}")
    if not automation.trigger.mailbox and any(step.reply for _, step in walk(workflow.steps)):
        message = f"the workflow {automation.workflow!r} has a reply step, which needs a mailbox trigger"
        yield Problem(("workflow",), message)


def empty_roots(automation: Automation, workflow: Workflow) -> Iterator[Problem]:
    """Roots that a shared workflow reads and this trigger leaves empty, which may well be meant."""
    tokens = [*references.tokens_in(workflow.concurrency.key, ()), *_step_tokens(workflow.steps)]
    for root in sorted({token.path[0] for token in tokens if _lacks(automation.trigger, token)}):
        message = f"the workflow {automation.workflow!r} reads {root}, which is empty with this trigger"
        yield Problem(("workflow",), message)


def too_frequent(trigger: Trigger, rules: Rules) -> Iterator[Problem]:
    if trigger.schedule and (gap := trigger.schedule.calendar.shortest_gap()) < rules.min_interval.seconds:
        message = (
            f"this fires {in_words(gap)} apart, and the organization's min_interval is {rules.min_interval}"
        )
        yield Problem(("trigger", "schedule"), message)


def kafka_problems(trigger: Trigger, prefix: str | None) -> Iterator[Problem]:
    """`prefix` starts the names of our own topics, and is None where there is no Kafka."""
    if trigger.kafka is None:
        return
    if prefix is None:
        yield Problem(("trigger", "kafka"), "this trigger needs Kafka: set FIRELANE_KAFKA_BOOTSTRAP")
    elif trigger.kafka.topic in (f"{prefix}.{topic}" for topic in _OUR_TOPICS):
        yield Problem(("trigger", "kafka", "topic"), "this is one of Firelane's own topics")


def _workflow_problems(workflow: Workflow) -> Iterator[Problem]:
    keys = list(references.tokens_in(workflow.concurrency.key, ("concurrency", "key")))
    yield from _early_problems(keys)
    yield from _step_problems(workflow.steps, ("steps",), set(), set())
    if workflow.inputs is not None:
        for token in (*keys, *_step_tokens(workflow.steps)):
            if token.path[:1] == ("inputs",) and token.path[1:] and token.path[1] not in workflow.inputs:
                yield Problem(token.place, f"{spelled(token.path)} is not among the declared inputs")


def _automation_problems(automation: Automation) -> Iterator[Problem]:
    trigger, steps = automation.trigger, automation.steps or []
    early = list(references.condition_tokens(automation.when, ("when",))) if automation.when else []
    for name in automation.given(("debounce", "throttle", "concurrency")):
        early += references.tokens_in(getattr(automation, name).key, (name, "key"))
    yield from _early_problems(early)
    yield from _step_problems(steps, ("steps",), set(), set())
    for token in (*(one for one in early if one.path[:1] != ("item",)), *_step_tokens(steps)):
        if _lacks(trigger, token):
            yield Problem(token.place, f"{spelled(token.path)} {_why_lacking(trigger, token)}")
    for place, step in walk(steps):
        if step.reply and not trigger.mailbox:
            yield Problem((*place, "reply"), "reply needs a mailbox trigger; use email to write a new mail")


def _early_problems(tokens: Iterable[Token]) -> Iterator[Problem]:
    """Keys and `when` are read before there is a run."""
    for token in tokens:
        if token.fault:
            yield Problem(token.place, token.fault)
        elif token.path[0] in _OF_A_RUN:
            yield Problem(token.place, f"{spelled(token.path)} can only be used in a step")


def _step_problems(steps: list[Step], place: Place, taken: set[str], done: set[str]) -> Iterator[Problem]:
    for number, step in enumerate(steps):
        here = (*place, number)
        for token in references.step_tokens(step, here):
            if token.fault:
                yield Problem(token.place, token.fault)
            elif token.path[0] == "steps" and token.path[1:] and token.path[1] not in done:
                earlier = ", ".join(sorted(done)[:10]) or "none"
                yield Problem(
                    token.place, f"{spelled(token.path)} names no earlier step (ids so far: {earlier})"
                )
        if step.id in taken:
            yield Problem((*here, "id"), f"an earlier step has the id {step.id!r} too")
        taken |= {step.id} if step.id else set()
        if step.for_each and place.count("for_each") == MAX_NESTING:
            yield Problem((*here, "for_each"), f"for_each can be nested at most {MAX_NESTING} deep")
        elif step.for_each:
            yield from _step_problems(step.for_each.steps, (*here, "for_each", "steps"), taken, done)
        done |= {step.id} if step.id else set()


def _step_tokens(steps: list[Step]) -> Iterator[Token]:
    return (token for place, step in walk(steps) for token in references.step_tokens(step, place))


def _lacks(trigger: Trigger, token: Token) -> bool:
    if token.fault:
        return False
    if token.path[0] == "item":
        in_a_loop = token.place[2:4] == ("for_each", "steps")
        return not (in_a_loop or (trigger.webhook and trigger.webhook.items))
    return token.path[0] in _TRIGGER_ROOTS and token.path[0] not in ROOTS_BY_TRIGGER[trigger.kind]


def _why_lacking(trigger: Trigger, token: Token) -> str:
    if token.path[0] == "item":
        return "can only be used inside for_each, or with a webhook that maps items"
    brings = " and ".join(ROOTS_BY_TRIGGER[trigger.kind]) or "only inputs"
    return f"is always empty here: the {trigger.kind} trigger brings {brings}"
