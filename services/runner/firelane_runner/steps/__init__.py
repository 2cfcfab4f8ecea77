"""Each kind of step. A step returns its output, or raises StepFailed or Suspend."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from firelane_runner.steps import continue_if, email, emit, http, log, mailbox, python, wait, wait_for_event
from firelane_runner.steps.call import Call


class Kind(NamedTuple):
    perform: Callable[[Call], Awaitable[Any]]
    reaches_out: bool = False
    """It acts outside our database, so all that came before it is committed first."""


KINDS = {
    "compose": Kind(mailbox.compose, reaches_out=True),
    "continue_if": Kind(continue_if.perform),
    "email": Kind(email.perform, reaches_out=True),
    "emit": Kind(emit.perform),
    "http": Kind(http.perform, reaches_out=True),
    "log": Kind(log.perform),
    "python": Kind(python.perform, reaches_out=True),
    "reply": Kind(mailbox.reply, reaches_out=True),
    "wait": Kind(wait.perform),
    "wait_for_event": Kind(wait_for_event.perform),
}
