"""Asking for one JSON object, and sending back what is wrong with it a few times."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, TypeVar

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import TooFast, Unacceptable
from firelane_api.operations.asking import NoAnswer, NotSetUp
from firelane_contracts import ids, jsontext
from firelane_contracts.problems import Problem
from firelane_platform import models
from firelane_platform.models import ProviderFailed, Question, Reply, Turn
from firelane_store import model_calls

T = TypeVar("T")

REPAIRS = 2
_A_MINUTE = 20
# For all of a conversation. The CLI waits five minutes for an answer.
_SECONDS = 240
_ANSWER_TOKENS = 8192
_LONGEST_PAUSE = 5
_MOST_PROBLEMS = 20


class Unusable(NoAnswer):
    """Its last answer still had problems."""

    def __init__(self, problems: list[str]) -> None:
        super().__init__(
            f"The model gave no valid definition in {REPAIRS + 1} tries. The last: {problems[0]}"
        )
        self.problems = problems


def lacking(context: Context) -> str | None:
    missing = models.lacking(context.parts.settings)
    return missing and f"No model can be asked yet. On the server, {missing}."


async def admit(context: Context, caller: Caller) -> None:
    """So that one person's script cannot use up the organization's day in a moment."""
    if missing := lacking(context):
        raise NotSetUp(missing)
    quota = await context.parts.coordination.take(f"asking:{caller.id}", _A_MINUTE, 60)
    if not quota.allowed:
        raise TooFast(f"You may ask {_A_MINUTE} times a minute.", retry_after=round(quota.reset_in, 3))


async def converse(
    context: Context,
    instructions: str,
    prompt: str,
    accept: Callable[[dict[str, Any]], Awaitable[T]],
    screen: Callable[[str], str] = str,
) -> T:
    """What `accept` makes of an answer. The problems that it raises go back, each through `screen`."""
    question = Question(prompt, instructions, max_tokens=_ANSWER_TOKENS)
    deadline = time.monotonic() + _SECONDS
    while True:
        reply = await _reply(context, question, deadline)
        try:
            return await accept(_object_in(reply))
        except Unacceptable as refused:
            problems = [screen(str(problem)) for problem in refused.problems[:_MOST_PROBLEMS]]
        if len(question.turns) == REPAIRS:
            raise Unusable(problems)
        complaint = "\n".join(
            ["That was refused. Send the whole JSON object again, with this fixed:", *problems]
        )
        question = replace(question, turns=[*question.turns, Turn(reply, [complaint])])


async def _reply(context: Context, question: Question, deadline: float) -> Reply:
    id, retried = ids.fresh(), False
    while (left := deadline - time.monotonic()) > 0:
        try:
            settings, rules = context.parts.settings, context.catalog.rules.ai
            return await model_calls.ask(context.store, settings, rules, question, id, left)
        except model_calls.LimitReached as limit:
            raise TooFast(str(limit), reason=limit.verdict.reason) from None
        except ProviderFailed as failure:
            if retried or not failure.retryable or failure.retry_after > _LONGEST_PAUSE:
                raise NoAnswer(str(failure)) from None
            retried = True
            await asyncio.sleep(failure.retry_after or 0.5)
    raise NoAnswer(f"The model did not finish within {_SECONDS} s.")


def _object_in(reply: Reply) -> dict[str, Any]:
    """Models wrap it in a code fence or a sentence, whatever they are told."""
    if reply["cut_off"]:
        raise Unacceptable([Problem((), "the answer was cut off for its length")])
    text = reply["text"].rpartition("</think>")[2]
    inner = text[text.find("{") : text.rfind("}") + 1]
    try:
        answer: dict[str, Any] = jsontext.loads(inner.encode(errors="replace"))
    except jsontext.BadJson as error:
        raise Unacceptable([Problem((), f"the answer is not one JSON object: {error}")]) from None
    return answer
