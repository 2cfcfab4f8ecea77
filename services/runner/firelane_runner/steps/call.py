"""What a step is given, and the ways it can end besides returning its output."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from sqlalchemy import Connection

from firelane_contracts.credentials import MASK, spellings
from firelane_contracts.definitions.steps import Step
from firelane_contracts.progress import StepRecord
from firelane_contracts.seen import Seen
from firelane_contracts.statuses import LiveStatus
from firelane_contracts.tokens import MISSING, Listed, Scope, dig
from firelane_runner.run import Run
from firelane_runner.secrecy import real_output
from firelane_runner.tools import Tools

Retryable = Literal["never", "not_processed", "any_failure"]


class StepFailed(Exception):
    """`retryable` is the mildest `retry.on` under which the step is tried again."""

    def __init__(
        self, message: str, retryable: Retryable = "never", retry_after: float = 0, reason: str | None = None
    ) -> None:
        super().__init__(message)
        self.reason = reason
        """Becomes the failed run's."""
        self.retryable = retryable
        self.retry_after = retry_after


class Suspend(Exception):
    """The run leaves this runner until `until`, or until an event with `wait_key` is heard."""

    def __init__(
        self,
        until: float,
        wait_key: str | None = None,
        seen: int = 0,
        *,
        status: LiveStatus = "waiting",
        along: Callable[[Connection], None] | None = None,
    ) -> None:
        self.status = status
        self.along = along
        """Is called in the transaction that parks the run."""
        self.until = until
        self.wait_key = wait_key
        self.seen = seen
        """How many events with that key the step has already turned down."""


class Walk(Protocol):
    """What a step may ask of the walk that it is part of."""

    async def commit(self, call: "Call", work: Callable[[Connection], Any]) -> Any:
        """Finish `call` with what `work` returns as its output, in one transaction. So it happens once.

        If `work` raises, StepFailed for instance, nothing is written. It may raise a Refusal only before it
        has written anything, since the transaction then goes on for other runs.
        """

    async def part(
        self,
        call: "Call",
        number: int,
        kind: str,
        perform: Callable[["Call"], Awaitable[Any]],
        once: bool = False,
    ) -> Any:
        """The output of one of the effects that `call` is made of, which has a checkpoint of its own.

        A part that has succeeded is not performed again. `once` is its `at_most_once`.
        """

    async def mark_begun(self, call: "Call") -> None:
        """Commit `call` as `running`, which is what its record says to a try that follows a crash."""


@dataclass(slots=True)
class Call:
    """One try of one step."""

    walk: Walk
    tools: Tools
    run: Run
    step: Step
    path: str
    record: StepRecord
    """Kept across tries and waits. A step may add to it."""
    hides_secrets: bool = False
    """The step writes to history or a topic, so a token gives a mask in place of a secret."""
    _scope: Scope | None = None

    @property
    def scope(self) -> Scope:
        if self._scope is None:
            self._scope = Scope(self._find)
        return self._scope

    @property
    def key(self) -> str:
        """The same for every try of this step and item, across restarts."""
        return self.key_in(self.run.fire.id)

    def key_in(self, run: str) -> str:
        return f"{run}-{self.path.replace('.', '-')}"

    def timeout(self, default: float) -> float:
        return min(self.step.timeout.seconds if self.step.timeout else default, self.run.time_left())

    def log(self, line: str) -> None:
        self.record.setdefault("log", []).append(line)

    def conceal(self, secret: str) -> str:
        """Mask a secret that no token names, such as a connection's, in all that the run records from now."""
        self.run.spellings = spellings([*self.run.secrets.values(), *self.run.concealed, secret])
        self.run.concealed.add(secret)
        return secret

    def close(self) -> None:
        """Move the notes on missing values into the log."""
        if self._scope is not None:
            for note in self._scope.notes:
                if note not in self.record.get("log", ()):
                    self.log(note)
            # The scope refers back to this call, and a cycle would keep the payload until a collection.
            self._scope = None

    def result(self, root: str) -> Any:
        """The output of the latest step whose kind has that token root, or MISSING."""
        return self._output(self.run.results.get(root))

    def _output(self, record: StepRecord | None) -> Any:
        if record is None:
            return MISSING
        # The recorded form also masks secrets that were concealed before the run last changed hands.
        return record.get("output") if self.hides_secrets else real_output(record, self.tools.parts.vault)

    def _shown(self, value: Any) -> Any:
        return self.run.masked(value) if self.hides_secrets else value

    def _find(self, path: tuple[str, ...]) -> Any:
        run = self.run
        match path[0]:
            case "steps" if len(path) == 1:
                return self._shown({id: self._output(record) for id, record in run.outputs.items()})
            case "steps":
                return self._shown(dig(self._output(run.outputs.get(path[1])), path[2:]))
            case "secrets":
                secret = run.secrets.get(".".join(path[1:]), MISSING)
                return MASK if self.hides_secrets and secret is not MISSING else secret
            case "item" if run.items and isinstance(run.items[-1], Seen):
                return run.items[-1].at(path[1:], self.tools.public_url)
            case "item":
                return self._shown(dig(run.items[-1], path[1:])) if run.items else MISSING
            case "approval":
                decided = self.result("approval") if "approval" in run.results else {}
                return dig({**decided, "url": f"{self.tools.public_url}/runs/{run.fire.id}"}, path[1:])
            case "found":
                value = self._shown(dig(self.result("found"), path[1:]))
                return Listed(value) if isinstance(value, list) else value
            case "ai" | "connector":
                return self._shown(dig(self.result(path[0]), path[1:]))
            case "run":
                return dig(run.plan.run_root(run.fire.id), path[1:])
        assert run.roots is not None
        return run.roots(path)
