"""Asking a language model. Only `client` needs the `ai` extra, and it is imported at the first question."""

import asyncio
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

from firelane_platform.models.messages import ProviderFailed, Question, Reply, Tool, ToolCall, Turn
from firelane_platform.settings import Settings

if TYPE_CHECKING:
    from firelane_platform.models.client import Client

__all__ = ["ProviderFailed", "Question", "Reply", "Tool", "ToolCall", "Turn", "connect", "lacking"]

_EXTRA = ("pydantic_ai", "anthropic", "openai", "mcp")


def lacking(settings: Settings, model: str | None = None) -> str | None:
    """What must be installed or set before `model`, or the default one, can be asked."""
    if not _installed():
        return "install the ai extra: pip install 'firelane[ai]'"
    if not (model or settings.ai_model):
        return "set FIRELANE_AI_MODEL to the name of a model"
    if not (settings.ai_base_url or settings.ai_api_key):
        return (
            "set FIRELANE_AI_API_KEY for Anthropic, or FIRELANE_AI_BASE_URL for an OpenAI-compatible server"
        )
    return None


@cache
def _installed() -> bool:
    return all(map(find_spec, _EXTRA))


async def connect(settings: Settings, model: str | None = None) -> "Client":
    """The process's client for `model`, or for the default one. Raises ProviderFailed."""
    if missing := lacking(settings, model):
        raise ProviderFailed(f"No model can be asked: {missing}")
    key = settings.ai_api_key.get_secret_value().strip() if settings.ai_api_key else None
    # The first time, this is seconds of importing.
    return await asyncio.to_thread(_client, model or settings.ai_model or "", settings.ai_base_url, key)


@cache
def _client(model: str, base_url: str | None, key: str | None) -> "Client":
    from firelane_platform.models.client import Client

    return Client(model, base_url, key)
