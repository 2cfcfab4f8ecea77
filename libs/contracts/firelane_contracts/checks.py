"""What can be wrong with definitions that have the right shape. Each problem has the path of its value."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from firelane_contracts import references, topics
from firelane_contracts.definitions import Definitions
from firelane_contracts.definitions.automation import Automation
from firelane_contracts.definitions.steps import RESULT_ROOTS, Step, walk
from firelane_contracts.definitions.trigger import Trigger
from firelane_contracts.definitions.workflow import Workflow
from firelane_contracts.model import Place
from firelane_contracts.problems import Problem
from firelane_contracts.quantities import in_words
from firelane_contracts.references import Token
from firelane_contracts.roots import ROOTS_BY_TRIGGER, brought_by
from firelane_contracts.rules import Rules
from firelane_contracts.situations import Situation, situated
from firelane_contracts.templates import spelled

MAX_NESTING = 3

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_TRIGGER_ROOTS = frozenset(root for roots in ROOTS_BY_TRIGGER.values() for root in roots)
# `approval.url` is known before the approval.
_FILLED_BY = {root: kind for kind, root in RESULT_ROOTS.items() if root != "approval"}
_OF_A_RUN = ("secrets", "steps", "item", "run", *RESULT_ROOTS.values())
_OUR_TOPICS = (*topics.COMPACTED_BY_NAME, "dead-letters")


def under(place: Place, problems: Iterable[Problem]) -> list[Problem]:
    return [Problem((*place, *problem.path), problem.message) for problem in problems]


def file_problems(file: Definitions) -> Iterator[Problem]:
    """Everything that the file alone shows."""
    yield from unstorable(file.written())
    for name, workflow in file.workflows.items():
        yield from under(("workflows", name), _workflow_problems(workflow))
    for name, agent in file.agents.items():
        keys = references.tokens_in(agent.concurrency.key, ("concurrency", "key"))
        yield from under(("agents", name), _early_problems(keys))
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
    tokens = [*references.tokens_in(workflow.concurrency.key, ()), *_from_the_trigger(workflow.steps)]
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
    yield from _step_problems(workflow.steps)
    if workflow.inputs is not None:
        for token in (*keys, *references.tokens_of_steps(workflow.steps)):
            if token.path[:1] == ("inputs",) and token.path[1:] and token.path[1] not in workflow.inputs:
                yield Problem(token.place, f"{spelled(token.path)} is not among the declared inputs")


def _automation_problems(automation: Automation) -> Iterator[Problem]:
    trigger, steps = automation.trigger, automation.steps or []
    early = list(references.early_tokens(automation))
    task = list(references.tokens_in(automation.task, ("task",)))
    yield from _early_problems(early)
    yield from _token_problems(task, set(), Situation())
    yield from _step_problems(steps)
    for token in (*(one for one in early if one.path[:1] != ("item",)), *task, *_from_the_trigger(steps)):
        if _lacks(trigger, token):
            yield Problem(token.place, f"{spelled(token.path)} {_why_lacking(trigger, token)}")
    for place, step in walk(steps):
        if step.reply and not trigger.mailbox:
            yield Problem((*place, "reply"), "reply needs a mailbox trigger; use email to write a new mail")
    if trigger.record and trigger.record.on == "matches" and automation.when is None:
        yield Problem(
            ("trigger", "record", "on"), "matches needs `when`, which says what a record must match"
        )


def _early_problems(tokens: Iterable[Token]) -> Iterator[Problem]:
    """Keys and `when` are read before there is a run."""
    for token in tokens:
        if token.fault:
            yield Problem(token.place, token.fault)
        elif token.path[0] in _OF_A_RUN:
            yield Problem(token.place, f"{spelled(token.path)} can only be used in a step")


def _step_problems(steps: list[Step]) -> Iterator[Problem]:
    taken: dict[str, Place] = {}
    for place, step, here in situated(steps):
        # A loop has no output until it ends.
        done = {id for id, its in taken.items() if place[: len(its)] != its}
        tokens = list(references.step_tokens(step, place))
        yield from _token_problems(tokens, done, here)
        yield from _record_problems(place, step, tokens, here)
        if step.id in taken:
            yield Problem((*place, "id"), f"an earlier step has the id {step.id!r} too")
        elif step.id:
            taken[step.id] = place
        if here.loops == MAX_NESTING and (
            step.for_each or (step.find_records and step.find_records.for_each)
        ):
            yield Problem((*place, step.kind), f"for_each can be nested at most {MAX_NESTING} deep")


def _token_problems(tokens: Iterable[Token], done: set[str], here: Situation) -> Iterator[Problem]:
    for token in tokens:
        if token.fault:
            yield Problem(token.place, token.fault)
        elif token.path[0] == "steps" and token.path[1:] and token.path[1] not in done:
            earlier = ", ".join(sorted(done)[:10]) or "none"
            yield Problem(token.place, f"{spelled(token.path)} names no earlier step (ids so far: {earlier})")
        elif token.path[0] in _FILLED_BY and token.path[0] not in here.results:
            kind = _FILLED_BY[token.path[0]]
            yield Problem(
                token.place, f"{spelled(token.path)} is always empty here: no {kind} step comes before"
            )


def _record_problems(place: Place, step: Step, tokens: list[Token], here: Situation) -> Iterator[Problem]:
    for token in tokens if step.create_record or step.update_record else ():
        if token.path[:1] == ("secrets",):
            yield Problem(token.place, "a secret cannot be written into a record")
    target = step.update_record and step.update_record.target
    if target == "found" and not here.found:
        yield Problem((*place, step.kind, "target"), "no find_records step comes before this one")
    if target == "item" and not here.in_hand:
        yield Problem((*place, step.kind, "target"), "no find_records with for_each comes before this step")


def _from_the_trigger(steps: list[Step]) -> Iterator[Token]:
    """The steps' tokens, less each `item` that a loop or a search fills."""
    for place, step, here in situated(steps):
        tokens = references.step_tokens(step, place)
        yield from (
            one for one in tokens if one.path[:1] != ("item",) or not (here.loops or step.find_records)
        )


def _lacks(trigger: Trigger, token: Token) -> bool:
    if token.fault:
        return False
    if token.path[0] == "item":
        return not (trigger.webhook and trigger.webhook.items)
    return token.path[0] in _TRIGGER_ROOTS and token.path[0] not in brought_by(trigger)


def _why_lacking(trigger: Trigger, token: Token) -> str:
    if token.path[0] == "item":
        return "can only be used inside for_each, or with a webhook that maps items"
    brings = " and ".join(brought_by(trigger)) or "only inputs"
    hint = (
        "; the record that where tests is item"
        if "where" in token.place and token.path[0] == "record"
        else ""
    )
    return f"is always empty here: the {trigger.kind} trigger brings {brings}{hint}"
