"""A scripted language model that speaks OpenAI's chat completions and Anthropic's messages."""

import asyncio
import json
import time
import uuid
from dataclasses import dataclass, field

from aiohttp import web

from firelane_testing.sink import Sink
from firelane_testing.waiting import eventually

KEY = "sk-scripted-0123456789abcdef"


def use(tool, /, **arguments):
    """A reply that calls one tool. Add several together to call them in one turn."""
    return [(tool, arguments)]


@dataclass
class Asked:
    """One request, in whichever dialect it came."""

    body: dict
    headers: dict
    at: float

    @property
    def turn(self):
        return sum(message["role"] == "assistant" for message in self.body["messages"])

    @property
    def text(self):
        """All that the model was shown."""
        return json.dumps(self.body, ensure_ascii=False)

    @property
    def prompt(self):
        return _text(next(one for one in self.body["messages"] if one["role"] == "user")["content"])

    @property
    def tools(self):
        return {one["name"]: one for one in (t.get("function", t) for t in self.body.get("tools", ()))}

    @property
    def results(self):
        """What its tool calls have returned so far."""
        found = []
        for message in self.body["messages"]:
            blocks = message["content"] if isinstance(message.get("content"), list) else ()
            found += [_text(block["content"]) for block in blocks if block["type"] == "tool_result"]
            found += [message["content"]] if message["role"] == "tool" else []
        return found


@dataclass
class Script:
    """The replies of one conversation. Its attributes may be changed at any time."""

    replies: tuple
    """By turn, the last for all that follow: text, `use(...)`, or a function from Asked to either."""
    tag: str = field(default_factory=lambda: f"script-{uuid.uuid4().hex[:12]}")
    """Put this in the instructions or the prompt."""
    errors: list = field(default_factory=list)
    """For the next requests: (status, headers, body)."""
    hold_turn: int | None = None
    """Requests of this turn are left unanswered until this changes."""
    tokens: tuple | None = (100, 10)
    """The input and output that each reply reports."""
    cut_off: bool = False
    requests: list = field(default_factory=list)

    def wait(self, count=1, timeout=30):
        eventually(lambda: len(self.requests) >= count, timeout)
        return list(self.requests)


class ModelServer(Sink):
    def script(self, *replies, **behaviour):
        script = Script(replies, **behaviour)
        self._targets[script.tag] = script
        return script

    @property
    def env(self):
        """Points a deployment at it as an OpenAI-compatible server."""
        url = f"http://127.0.0.1:{self.port}/v1"
        return {"FIRELANE_AI_MODEL": "scripted", "FIRELANE_AI_BASE_URL": url, "FIRELANE_AI_API_KEY": KEY}

    @property
    def anthropic_env(self):
        url = f"http://127.0.0.1:{self.port}"
        return {"FIRELANE_AI_MODEL": "claude-scripted", "FIRELANE_AI_API_KEY": KEY, "ANTHROPIC_BASE_URL": url}

    async def _answer(self, incoming):
        asked = Asked(await incoming.json(), {k.lower(): v for k, v in incoming.headers.items()}, time.time())
        dialect = {"/v1/chat/completions": _completion, "/v1/messages": _message}[incoming.path]
        if KEY not in (asked.headers.get("x-api-key"), asked.headers.get("authorization", "")[7:]):
            return web.json_response({"error": {"message": "Wrong API key"}}, status=401)
        opening = json.dumps([asked.body.get("system"), asked.body["messages"][:2]])
        tags = sorted((tag for tag in list(self._targets) if tag in opening), key=opening.index)
        if not tags:
            return web.json_response({"error": {"message": "No script's tag is in the prompt"}}, status=400)
        script = self._targets[tags[0]]
        script.requests.append(asked)
        if script.errors:
            status, headers, body = script.errors.pop(0)
            return web.json_response(body, status=status, headers=headers)
        while script.hold_turn == asked.turn:  # noqa: ASYNC110 (another thread sets it)
            await asyncio.sleep(0.02)
        reply = script.replies[min(asked.turn, len(script.replies) - 1)]
        reply = reply(asked) if callable(reply) else reply
        text, calls = (reply, []) if isinstance(reply, str) else (None, reply)
        calls = [(f"call_{asked.turn}_{number}", *call) for number, call in enumerate(calls)]
        return web.json_response(
            {"id": uuid.uuid4().hex, "model": asked.body["model"], **dialect(script, text, calls)}
        )


def _text(content):
    return content if isinstance(content, str) else "".join(block["text"] for block in content)


def _completion(script, text, calls):
    message = {"role": "assistant", "content": text}
    if calls:
        message["tool_calls"] = [
            {"id": id, "type": "function", "function": {"name": name, "arguments": _written(arguments)}}
            for id, name, arguments in calls
        ]
    reason = "length" if script.cut_off else "tool_calls" if calls else "stop"
    usage = script.tokens and dict(zip(("prompt_tokens", "completion_tokens"), script.tokens, strict=True))
    return {
        "object": "chat.completion",
        "created": int(time.time()),
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": usage and {**usage, "total_tokens": sum(script.tokens)},
    }


def _written(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _message(script, text, calls):
    blocks = [{"type": "tool_use", "id": id, "name": name, "input": given} for id, name, given in calls]
    return {
        "type": "message",
        "role": "assistant",
        "content": blocks or [{"type": "text", "text": text}],
        "stop_reason": "max_tokens" if script.cut_off else "tool_use" if calls else "end_turn",
        "stop_sequence": None,
        "usage": dict(zip(("input_tokens", "output_tokens"), script.tokens, strict=True)),
    }
