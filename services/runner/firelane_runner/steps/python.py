"""Calls a function that the team has installed. A definition can name one, and can never bring code."""

import asyncio
import copy
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib.metadata import entry_points
from typing import Any

from firelane_contracts import jsontext
from firelane_platform.bus.limits import being_cancelled
from firelane_runner.steps.call import Call, StepFailed

GROUP = "firelane.steps"
_TIMEOUT_SECONDS = 300
_MOST_OUTPUT = 25 * 2**20


@dataclass(frozen=True)
class StepContext:
    """Passed to a function that has a parameter named `context`."""

    run_id: str
    idempotency_key: str
    attempt: int
    log: Callable[[str], None]


@lru_cache(maxsize=1024)
def _function(name: str) -> Callable[..., Any]:
    installed = entry_points(group=GROUP)
    if name not in installed.names:
        known = ", ".join(sorted(installed.names)) or "none"
        raise StepFailed(
            f"No function {name!r} is in this runner's {GROUP} entry points (installed: {known})"
        )
    function: Callable[..., Any] = installed[name].load()
    return function


async def perform(call: Call) -> Any:
    step = call.step.python
    assert step is not None
    # A copy, so that the function cannot change what later steps see of the payload.
    arguments = copy.deepcopy(call.scope.value(step.arguments))
    try:
        async with asyncio.timeout(call.timeout(_TIMEOUT_SECONDS)) as limit:
            result = await _invoke(call, await asyncio.to_thread(_function, step.function), arguments)
    except StepFailed:
        raise
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if being_cancelled():
            raise
        cause = "it timed out" if limit.expired() else f"{type(error).__name__}: {error}"
        raise StepFailed(f"{step.function} failed: {cause}", "any_failure") from None
    call.record["effect"] = True
    try:
        encoded = jsontext.dumps_strictly(result)
        if len(encoded) > _MOST_OUTPUT:
            raise ValueError(f"it is over {_MOST_OUTPUT >> 20} MB")
        return jsontext.loads(encoded)
    except (TypeError, ValueError) as error:
        raise StepFailed(f"What {step.function} returned cannot be stored as JSON: {error}") from None


async def _invoke(call: Call, function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    if "context" in inspect.signature(function).parameters:
        context = StepContext(
            call.run.fire.id, call.key, call.record["attempts"], lambda line: call.log(str(line))
        )
        arguments["context"] = context
    if inspect.iscoroutinefunction(function):
        return await function(**arguments)
    return await asyncio.wrap_future(_in_own_thread(partial(function, **arguments)))


def _in_own_thread(work: Callable[[], Any]) -> Future[Any]:
    """Not in a pool: a function that hangs cannot be stopped, and must hold up no other, nor the exit."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            # An asyncio future takes neither StopIteration nor what is no Exception.
            fits = isinstance(error, Exception) and not isinstance(error, StopIteration)
            future.set_exception(error if fits else RuntimeError(repr(error)))

    threading.Thread(target=run, daemon=True).start()
    return future
