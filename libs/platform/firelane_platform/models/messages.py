"""A conversation with a model as plain data, so that it can be checkpointed and taken up elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, NotRequired, TypedDict

# Providers wrap the messages and the tools in text of their own, which they bill.
_FRAMING_TOKENS = 1000


class Tool(NamedTuple):
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema."""


class ToolCall(TypedDict):
    id: str
    name: str
    arguments: str
    """Meant to be JSON, but it is whatever the model wrote."""


class Usage(TypedDict):
    input_tokens: int
    output_tokens: int
    estimated: NotRequired[bool]
    """The server reported none."""


class Reply(TypedDict):
    model: str
    text: str
    tool_calls: list[ToolCall]
    cut_off: bool
    """It ran into `max_tokens`."""
    usage: Usage
    verbatim: NotRequired[str]
    """The whole message, when it has signed reasoning that the provider wants back unchanged."""


class Turn(NamedTuple):
    reply: Reply
    results: Sequence[str]
    """One for each of its tool calls or, if it made none, what is said to it next."""


@dataclass(frozen=True, slots=True)
class Question:
    prompt: str
    instructions: str = ""
    turns: Sequence[Turn] = ()
    tools: Sequence[Tool] = ()
    max_tokens: int = 4096
    model: str | None = None
    """None is the default model."""

    @property
    def size(self) -> int:
        """Roughly the bytes that are sent."""
        said = repr((self.prompt, self.instructions, self.turns, self.tools))
        return len(said.encode(errors="replace"))

    @property
    def most_tokens(self) -> int:
        """What it could cost at worst, since no token is shorter than a byte."""
        return self.size + _FRAMING_TOKENS + self.max_tokens


class ProviderFailed(Exception):
    """There is no reply. The message never holds the API key."""

    def __init__(
        self, message: str, *, retryable: bool = False, retry_after: float = 0, billed: bool = False
    ) -> None:
        super().__init__(message)
        self.retryable = retryable
        self.retry_after = retry_after
        self.billed = billed
        """The provider may have done the work all the same."""
