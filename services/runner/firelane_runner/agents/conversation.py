"""A conversation as the parts of one step: each call to the model, and each call to a tool."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn

from firelane_contracts import jsontext
from firelane_contracts.admission import Verdict
from firelane_contracts.payloads import BadPayload
from firelane_contracts.tokens import RenderError, prose
from firelane_platform.models import ProviderFailed, Question, Reply, ToolCall, Turn
from firelane_platform.outage import persist
from firelane_runner import journal
from firelane_runner.agents.abilities import Ability, Refused
from firelane_runner.interruptions import Stopped
from firelane_runner.steps.call import Call, Retryable, StepFailed
from firelane_store import model_calls

MOST_RESULT = 32_000
"""Characters of a tool's result."""
_MOST_PROMPT = 400_000
_MOST_CALLS_A_TURN = 20
_CALL_SECONDS = 300
_TOO_MANY = f"Not done: one turn may call at most {_MOST_CALLS_A_TURN} tools."


@dataclass(frozen=True, slots=True)
class Terms:
    instructions: str
    model: str | None
    max_answer_tokens: int
    max_turns: int
    max_tokens: int


class Conversation:
    def __init__(self, call: Call, terms: Terms, abilities: Sequence[Ability[Any]]) -> None:
        self.parts = 0
        self._call = call
        self._terms = terms
        self._abilities = {ability.name: ability for ability in abilities}
        self._usage = {"calls": 0, "input_tokens": 0, "output_tokens": 0}

    async def hold(self, prompt: Callable[[Call], str]) -> dict[str, Any]:
        """The `answer` and the `usage`. It passes the parts that are done, so it can start over."""
        terms, turns = self._terms, list[Turn]()
        tools = [ability.tool() for ability in self._abilities.values() if ability.choices]
        blank = Question("", terms.instructions, turns, tools, model=terms.model)
        reply = await self._reply(partial(self._open, blank, prompt))
        question = replace(blank, prompt=reply.pop("prompt"))
        while reply["tool_calls"]:
            self._must_have_room()
            turns.append(Turn(reply, await self._results(reply["tool_calls"])))
            reply = await self._reply(partial(self._ask, question))
        return {"answer": reply["text"].strip(), "usage": self._usage}

    async def _part(self, kind: str, perform: Callable[[Call], Awaitable[Any]], once: bool = False) -> Any:
        self.parts += 1
        return await self._call.walk.part(self._call, self.parts - 1, kind, perform, once)

    @property
    def _tokens_left(self) -> int:
        return self._terms.max_tokens - self._usage["input_tokens"] - self._usage["output_tokens"]

    def _must_have_room(self) -> None:
        """Checked before the tools run, since nothing could be done with their results."""
        if self._usage["calls"] >= self._terms.max_turns:
            raise StepFailed(f"The model had no answer after {self._terms.max_turns} turns (max_turns)")
        if self._tokens_left <= 0:
            raise StepFailed(f"The model had no answer after {self._terms.max_tokens:,} tokens (max_tokens)")

    async def _reply(self, ask: Callable[[Call], Awaitable[Any]]) -> Any:
        reply = await self._part("model", ask)
        self._usage["calls"] += 1
        self._usage["input_tokens"] += reply["usage"]["input_tokens"]
        self._usage["output_tokens"] += reply["usage"]["output_tokens"]
        return dict(reply)

    async def _open(self, blank: Question, prompt: Callable[[Call], str], part: Call) -> dict[str, Any]:
        """The prompt is kept with the first reply, so that the later turns follow from the same one."""
        opening = part.record["output"] = {"prompt": _written(prompt, part)}
        return {**opening, **await self._ask(replace(blank, prompt=opening["prompt"]), part)}

    async def _ask(self, question: Question, part: Call) -> Reply:
        tools, terms = part.tools, self._terms
        question = replace(question, max_tokens=min(terms.max_answer_tokens, self._tokens_left))
        # Each call to the model has the step's whole allowance of tries.
        self._call.record["attempts"] = part.record["attempts"]
        try:
            rules, seconds = tools.catalog.rules.ai, part.timeout(_CALL_SECONDS)
            reply = await model_calls.ask(
                tools.store, tools.parts.settings, rules, question, part.key, seconds
            )
        except model_calls.LimitReached as limit:
            halt(part, limit.verdict, begun=bool(question.turns))
        except ProviderFailed as failure:
            retryable: Retryable = "not_processed" if failure.retryable else "never"
            raise StepFailed(str(failure), retryable, failure.retry_after, "ai_provider") from None
        if reply["cut_off"]:
            part.record["output"] = {**reply, **(part.record.get("output") or {})}
            setting = "max_answer_tokens" if question.max_tokens == terms.max_answer_tokens else "max_tokens"
            raise StepFailed(f"The model's answer was cut off at {question.max_tokens:,} tokens ({setting})")
        return reply

    async def _results(self, asked: list[ToolCall]) -> list[str]:
        taken, results = asked[:_MOST_CALLS_A_TURN], []
        for one, error in zip(taken, await self._earlier_failures(len(taken)), strict=True):
            if error is None:
                results.append(await self._result(one))
            else:
                self.parts += 1
                results.append(self._noted(error))
        return results + [_TOO_MANY] * (len(asked) - len(taken))

    async def _result(self, asked: ToolCall) -> str:
        ability = self._abilities.get(asked["name"])
        try:
            return prose(
                await self._part("tool", partial(_use, ability, asked), bool(ability and ability.once))
            )
        except (StepFailed, RenderError, BadPayload) as failure:
            return self._noted(self._call.run.masked(str(failure)))

    def _noted(self, error: str) -> str:
        if error.startswith(Refused.PREFIX) and (line := error[:500]) not in self._call.record.get("log", ()):
            self._call.log(line)
        return shortened(error)

    async def _earlier_failures(self, count: int) -> list[str | None]:
        """For the next parts. The model was told of a failure and went on, so it must not be tried again."""
        call = self._call
        paths = [f"{call.path}.0.{self.parts + number}" for number in range(count)]
        known = await persist(partial(call.tools.store.read, journal.of_item, call.run.seq, paths))
        records = (call.run.unsaved.get(path) or known.get(path) for path in paths)
        return [one.get("error") if one else None for one in records]


def halt(call: Call, limit: Verdict, begun: bool) -> NoReturn:
    """End the run for a limit: as one that did not run, unless it has done something already."""
    run = call.run
    begun = begun or any("effect" in record for record in run.records.values())
    run.stop = limit._replace(status="cancelled" if begun else "skipped")
    raise Stopped


def shortened(text: str) -> str:
    if len(text) > MOST_RESULT:
        text = f"{text[:MOST_RESULT]}\n[cut off: {len(text) - MOST_RESULT:,} more characters]"
    return _sendable(text)


def _sendable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _written(prompt: Callable[[Call], str], part: Call) -> str:
    part.hides_secrets = True
    text = part.run.masked(prompt(part))
    if not text.strip():
        raise StepFailed("The prompt is empty")
    if len(text) > _MOST_PROMPT:
        raise StepFailed(f"The prompt has {len(text):,} characters, and the most is {_MOST_PROMPT:,}")
    return _sendable(text)


async def _use(ability: Ability[Any] | None, asked: ToolCall, part: Call) -> Any:
    part.record["id"] = jsontext.printable(asked["name"], 64)
    if ability is None:
        raise Refused(f"There is no tool named {part.record['id']!r}")
    result = await ability.use(part, ability.read(asked["arguments"]))
    # Masked here, and before it is cut: what the part returns is what a later runner shows the model.
    result = part.run.masked(result)
    text = prose(result)
    return result if (shown := shortened(text)) == text else shown
