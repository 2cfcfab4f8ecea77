"""What models have been asked."""

import time
from typing import Any

from sqlalchemy import Connection, select
from typing_extensions import TypedDict

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.operations import settings
from firelane_store import spending
from firelane_store.schema.ai import ai_days

_DAYS_SHOWN = 92


class Day(TypedDict):
    day: str
    conversations: int
    calls: int
    input_tokens: int
    output_tokens: int
    unanswered_tokens: int


class Usage(TypedDict):
    conversations_today: int
    daily_limit: int
    tokens_this_month: int
    tokens_held: int
    monthly_budget: int
    days: list[Day]


async def usage(context: Context, caller: Caller) -> Usage:
    caller.must_be_admin("see what models have been asked")

    def read(connection: Connection) -> Usage:
        used, rules = spending.standing(connection, time.time()), settings.load(connection).ai
        days: Any = connection.execute(select(ai_days).order_by(ai_days.c.day.desc()).limit(_DAYS_SHOWN))
        return {
            "conversations_today": used.conversations,
            "daily_limit": rules.daily_limit,
            "tokens_this_month": used.spent,
            "tokens_held": used.held,
            "monthly_budget": rules.monthly_budget,
            "days": [row._asdict() for row in days],
        }

    return await context.store.read(read)
