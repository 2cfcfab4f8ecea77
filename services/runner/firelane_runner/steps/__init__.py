"""Each kind of step. A step returns its output, or raises StepFailed or Suspend."""

from collections.abc import Awaitable, Callable
from typing import Any

from firelane_runner.steps import continue_if, email, emit, http, log, mailbox, python, wait, wait_for_event
from firelane_runner.steps.call import Call

PERFORM: dict[str, Callable[[Call], Awaitable[Any]]] = {
    "compose": mailbox.compose,
    "continue_if": continue_if.perform,
    "email": email.perform,
    "emit": emit.perform,
    "http": http.perform,
    "log": log.perform,
    "python": python.perform,
    "reply": mailbox.reply,
    "wait": wait.perform,
    "wait_for_event": wait_for_event.perform,
}
