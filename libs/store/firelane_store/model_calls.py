"""Asking a model within the organization's limits. Every call to a model goes through here."""

import asyncio
import time
from functools import partial

from firelane_contracts.admission import Verdict
from firelane_contracts.definitions.ai import AiRules
from firelane_platform import models
from firelane_platform.models import ProviderFailed, Question, Reply
from firelane_platform.outage import backoff, persist
from firelane_platform.settings import Settings
from firelane_store import spending
from firelane_store.outbox import Store
from firelane_store.spending import Hold

# For clocks that disagree, and for writing down what the call cost.
_GRACE_SECONDS = 15


class LimitReached(Exception):
    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict.detail)
        self.verdict = verdict


async def ask(
    store: Store, settings: Settings, rules: AiRules, question: Question, id: str, timeout: float
) -> Reply:
    """One try. `id` is the same for every try of a call. Raises LimitReached or ProviderFailed.

    A question with no turns yet begins a conversation, which is what the daily limit counts.
    """
    client = await models.connect(settings, question.model)
    hold = await _reserve(store, rules, question, id, timeout)
    try:
        reply = await client.ask(question, timeout)
    except ProviderFailed as failure:
        await persist(partial(store.write, spending.lapse if failure.billed else spending.release, hold))
        raise
    await persist(partial(store.write, spending.settle, hold, reply["usage"]))
    return reply


async def _reserve(store: Store, rules: AiRules, question: Question, id: str, timeout: float) -> Hold:
    """Near the end of the budget, calls take turns: one in flight may yet cost less than it holds."""
    tokens, delays = question.most_tokens, backoff()
    while True:
        now = time.time()
        hold = Hold(id, spending.day_of(now), tokens, now + timeout + _GRACE_SECONDS)
        answer = await persist(partial(store.write, spending.reserve, hold, not question.turns, rules, now))
        if isinstance(answer, Verdict):
            raise LimitReached(answer)
        if answer:
            return hold
        await asyncio.sleep(next(delays))
