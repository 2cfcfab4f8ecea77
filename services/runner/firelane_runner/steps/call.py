"""What a step is given, and the ways it can end besides returning its output."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from sqlalchemy import Connection

from firelane_contracts.definitions.steps import Step
from firelane_contracts.progress import StepRecord
from firelane_contracts.statuses import LiveStatus
from firelane_contracts.tokens import MISSING, Scope, dig
from firelane_runner.run import Run, Tools
from firelane_runner.secrecy import MASK, spellings

Retryable = Literal["never", "not_processed", "any_failure"]


class StepFailed(Exception):
    """`retryable` is the mildest `retry.on` under which the step is tried again."""

    def __init__(self, message: str, retryable: Retryable = "never", retry_after: float = 0) -> None:
        super().__init__(message)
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

        If `work` raises, StepFailed for instance, nothing is written.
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
    secrets_read: int = 0
    _scope: Scope | None = None

    @property
    def scope(self) -> Scope:
        if self._scope is None:
            self._scope = Scope(self._find)
        return self._scope

    @property
    def key(self) -> str:
        """The same for every try of this step and item, across restarts."""
        return f"{self.run.fire.id}-{self.path.replace('.', '-')}"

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

    def _shown(self, value: Any) -> Any:
        return self.run.masked(value) if self.hides_secrets else value

    def _find(self, path: tuple[str, ...]) -> Any:
        run = self.run
        match path[0]:
            case "steps":
                return self._shown(dig(run.outputs, path[1:]))
            case "secrets":
                self.secrets_read += 1
                secret = run.secrets.get(".".join(path[1:]), MISSING)
                return MASK if self.hides_secrets and secret is not MISSING else secret
            case "item":
                return self._shown(dig(run.items[-1], path[1:])) if run.items else MISSING
            case "approval":
                url = f"{self.tools.parts.settings.public_url.rstrip('/')}/runs/{run.fire.id}"
                return dig({**run.results.get("approval", {}), "url": url}, path[1:])
            case "found" | "ai" | "connector":
                return self._shown(dig(run.results, path))
            case "run":
                names = {"automation": run.plan.automation_name, "workflow": run.plan.workflow_name}
                return dig({"id": run.fire.id, "project": run.plan.project, **names}, path[1:])
        assert run.roots is not None
        return run.roots(path)
