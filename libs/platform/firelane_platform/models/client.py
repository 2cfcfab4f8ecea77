"""One request to Anthropic or to an OpenAI-compatible server, through pydantic-ai.

It uses the library's direct requests and not its agents: those print a banner and check for new releases,
and here the caller has to checkpoint between calls.
"""

import asyncio
import logging
from collections.abc import Iterator
from urllib.parse import urlsplit

from pydantic import TypeAdapter
from pydantic_ai import exceptions as errors
from pydantic_ai import messages as m
from pydantic_ai.direct import model_request
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from firelane_platform.models.messages import ProviderFailed, Question, Reply, Usage

_RESPONSE = TypeAdapter(m.ModelResponse)
_LONGEST_ERROR = 500
_BYTES_A_TOKEN = 3
# With every 5xx, what the SDKs of both providers retry.
_RETRYABLE = (408, 409, 429)

# They would log each request, and at the debug level its prompt.
for library in ("anthropic", "openai", "httpx2", "httpcore2"):
    logging.getLogger(library).setLevel(logging.WARNING)


class Client:
    def __init__(self, name: str, base_url: str | None, key: str | None) -> None:
        self._key = key
        self._model = _compatible(name, base_url, key) if base_url else _anthropic(name, key)

    async def ask(self, question: Question, timeout: float) -> Reply:
        """One try. Raises ProviderFailed."""
        tools = [
            ToolDefinition(name=name, description=description, parameters_json_schema=schema, strict=False)
            for name, description, schema in question.tools
        ]
        try:
            async with asyncio.timeout(timeout):
                response = await model_request(
                    self._model,
                    list(_messages(question)),
                    model_settings={"max_tokens": question.max_tokens, "timeout": timeout + 1},
                    model_request_parameters=ModelRequestParameters(function_tools=tools),
                    instrument=False,
                )
        except TimeoutError:
            message = f"The model did not answer within {timeout:.3g} s"
            raise ProviderFailed(message, retryable=True, billed=True) from None
        except (errors.AgentRunError, errors.UserError) as error:
            # The cause holds the request, and so the key.
            raise self._failure(error) from None
        return _reply(question, response)

    def _failure(self, error: Exception) -> ProviderFailed:
        if isinstance(error, errors.ModelHTTPError):
            message = f"The model provider answered {error.status_code}: {self._quoted(_words(error.body))}"
            return ProviderFailed(message, retryable=_passes(error), retry_after=error.retry_after or 0)
        if isinstance(error, errors.ModelConnectionError):
            billed = error.phase not in ("pool", "connect")
            what = "gave no complete answer" if billed else "could not be reached"
            return ProviderFailed(f"The model provider {what}", retryable=True, billed=billed)
        message = f"The model gave no usable answer: {self._quoted(str(error))}"
        return ProviderFailed(message, billed=not isinstance(error, errors.UserError))

    def _quoted(self, text: str) -> str:
        return (text.replace(self._key, "[secret]") if self._key else text)[:_LONGEST_ERROR]


def _anthropic(name: str, key: str | None) -> Model:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    sdk = AsyncAnthropic(api_key=key, max_retries=0)
    _ = sdk.beta.messages  # Imported on first use, which would be on the event loop.
    return AnthropicModel(name.removeprefix("anthropic:"), provider=AnthropicProvider(anthropic_client=sdk))


def _compatible(name: str, base_url: str, key: str | None) -> Model:
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    # Without a key the SDK would send OPENAI_API_KEY to whatever server this is.
    sdk = AsyncOpenAI(base_url=base_url, api_key=key or "none", max_retries=0)
    _ = sdk.chat.completions
    name = name.removeprefix("openai:")
    if (urlsplit(base_url).hostname or "").endswith((".openai.com", ".openai.azure.com")):
        return OpenAIChatModel(name, provider=OpenAIProvider(openai_client=sdk))
    # A server that does not know `max_completion_tokens` would ignore it, and the bound with it.
    profile = OpenAIModelProfile(openai_chat_supports_max_completion_tokens=False)
    return OpenAIChatModel(
        name, provider=OpenAICompatibleProvider("compatible", openai_client=sdk, profile=profile)
    )


def _messages(question: Question) -> Iterator[m.ModelMessage]:
    system = [m.SystemPromptPart(question.instructions)] if question.instructions else []
    yield m.ModelRequest([*system, m.UserPromptPart(question.prompt)])
    for reply, results in question.turns:
        yield _response(reply)
        if calls := reply["tool_calls"]:
            answered = zip(calls, results, strict=True)
            yield m.ModelRequest([m.ToolReturnPart(c["name"], text, c["id"]) for c, text in answered])
        else:
            yield m.ModelRequest([m.UserPromptPart(text) for text in results])


def _response(reply: Reply) -> m.ModelResponse:
    if "verbatim" in reply:
        return _RESPONSE.validate_json(reply["verbatim"])
    calls = [m.ToolCallPart(call["name"], call["arguments"], call["id"]) for call in reply["tool_calls"]]
    return m.ModelResponse([m.TextPart(reply["text"]), *calls] if reply["text"] else calls)


def _reply(question: Question, response: m.ModelResponse) -> Reply:
    reply: Reply = {
        "model": response.model_name or "",
        "text": response.text or "",
        "tool_calls": [
            {"id": call.tool_call_id, "name": call.tool_name, "arguments": call.args_as_json_str()}
            for call in response.tool_calls
        ],
        "cut_off": response.finish_reason == "length",
        "usage": _usage(question, response),
    }
    signed = any(isinstance(part, m.ThinkingPart) or part.provider_details for part in response.parts)
    if signed and reply["tool_calls"]:
        reply["verbatim"] = _RESPONSE.dump_json(response).decode()
    return reply


def _usage(question: Question, response: m.ModelResponse) -> Usage:
    if response.usage.input_tokens > 0:
        return {
            "input_tokens": response.usage.input_tokens,
            "output_tokens": max(response.usage.output_tokens, 0),
        }
    return {
        "input_tokens": question.size // _BYTES_A_TOKEN,
        "output_tokens": min(len(repr(response.parts)) // _BYTES_A_TOKEN, question.max_tokens),
        "estimated": True,
    }


def _passes(error: errors.ModelHTTPError) -> bool:
    if said := (error.headers or {}).get("x-should-retry"):
        return said == "true"
    spent = isinstance(error, errors.ModelQuotaExceededError)
    return not spent and (error.status_code in _RETRYABLE or error.status_code >= 500)


def _words(body: object) -> str:
    """Both providers put a sentence in `error.message`."""
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        body = inner
    return str(body or "no reason given")
