"""What an investigation reads: the definition, its latest runs, and every secret that must stay out."""

import contextlib
from collections import Counter
from itertools import islice
from typing import Any, NamedTuple

from sqlalchemy import Connection, select

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import Conflict, Forbidden, NotFound
from firelane_api.operations import defined, history, starting
from firelane_api.operations.asking.masking import Mask
from firelane_api.operations.paging import Window
from firelane_api.operations.run_views import Run
from firelane_contracts import jsontext
from firelane_contracts.statuses import FAILED
from firelane_platform.vault import Vault
from firelane_store.lifecycle import AutomationState
from firelane_store.schema.organization import secrets

_LATEST = 20
_IN_FULL = 3
_LAST_STEPS = 12
_MOST_PAYLOAD_BYTES = 256 * 1024
_MOST_SCANNED = 20_000
_MOST_CHARACTERS = 3000
_MOST_ITEMS = 5
_MOST_KEYS = 60
_DEEPEST = 8


class Case(NamedTuple):
    state: AutomationState
    runs: list[Run]
    """The latest that succeeded or failed, newest first."""

    @property
    def failures(self) -> list[Run]:
        return [run for run in self.runs if run["status"] in FAILED]


def must_be_granted(caller: Caller) -> None:
    caller.must_be_admin("investigate an automation")
    if not caller.may_investigate:
        raise Forbidden(
            "Investigating sends runs to a model, so an admin has to be granted it:"
            f" firelane people set {caller.name} --investigate"
        )


async def case_of(context: Context, caller: Caller, name: str) -> Case:
    must_be_granted(caller)
    state = await context.store.read(defined.automation, name, lock=False)
    starting.must_be_runnable(state)
    ran = history.Filters(name, statuses=("succeeded", *FAILED))
    page = await history.listed(context, caller, Window(_LATEST, None), ran, with_steps=False)
    return Case(state, page["items"])


def must_be_failing(case: Case) -> None:
    if not case.failures:
        name = case.state.plan.name
        raise Conflict(f"None of the latest runs of {name!r} failed. For one that did not run, ask why.")


def sealed_secrets(connection: Connection, state: AutomationState) -> list[str]:
    """Not only those that it uses: a payload or an answer can hold any."""
    sealed = [value for row in connection.execute(select(*secrets.c["value", "old_value"])) for value in row]
    if endpoint := state.endpoint:
        sealed += [endpoint.token, endpoint.secret, endpoint.old_secret]
    return [value for value in sealed if value]


def mask_for(definitions: Any, vault: Vault, sealed: list[str]) -> Mask:
    return Mask(definitions, map(vault.open_once, sealed))


async def in_full(context: Context, caller: Caller, case: Case) -> list[tuple[Run, bytes | None]]:
    """The latest failures, and a success to compare them with, each with its payload."""
    successes = [run for run in case.runs if run["status"] == "succeeded"]
    found = []
    for run in [*case.failures[:_IN_FULL], *successes[:1]]:
        payload = None
        with contextlib.suppress(NotFound):
            payload = await history.payload(context, caller, run["id"])
        found.append((await history.shown(context, caller, run["id"]), payload))
    return found


def described(case: Case, runs: list[tuple[Run, bytes | None]], mask: Mask) -> dict[str, Any]:
    return {
        "status": case.state.status,
        "version": case.state.plan.version,
        "latest_outcomes": dict(Counter(run["status"] for run in case.runs)),
        "runs": [_run(run, payload, mask) for run, payload in runs],
    }


def _run(run: Run, payload: bytes | None, mask: Mask) -> dict[str, Any]:
    taken = [step for step in run["steps"] or () if step["status"] != "skipped"]
    # A loop may have gone on long after the item that failed.
    telling = sorted(taken, key=lambda step: step["status"] == "failed")[-_LAST_STEPS:]
    steps = [
        {"step": step["path"], "kind": step["kind"], "status": step["status"]}
        | _quoted(mask, error=step["error"], log=step["log"], output=step.get("output"))
        for step in taken
        if step in telling
    ]
    facts = {"status": run["status"], "version": run["version"], "at": run["accepted_at"], "steps": steps}
    return facts | _quoted(mask, error=run["error"] or run["detail"], payload=payload and _read(payload))


def _read(payload: bytes) -> Any:
    if len(payload) > _MOST_PAYLOAD_BYTES:
        return f"({len(payload):,} bytes, left out)"
    try:
        return jsontext.loads(payload)
    except jsontext.BadJson:
        return payload.decode(errors="replace")


def _quoted(mask: Mask, **values: Any) -> dict[str, Any]:
    """Masked before it is cut short, since half a secret would not be recognised."""
    quoted = {}
    for name, value in values.items():
        if value:
            masked = mask.data(_pruned(value, mask))
            text = jsontext.dumps(masked).decode()
            quoted[name] = masked if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}…"
    return quoted


def _pruned(value: Any, mask: Mask, depth: int = 0) -> Any:
    if isinstance(value, dict | list) and depth == _DEEPEST:
        return "…"
    if isinstance(value, dict):
        kept = islice(value.items(), _MOST_KEYS)
        return {mask.text(key[:_MOST_SCANNED]): _pruned(item, mask, depth + 1) for key, item in kept}
    if isinstance(value, list):
        return [_pruned(item, mask, depth + 1) for item in value[:_MOST_ITEMS]]
    return value[:_MOST_SCANNED] if isinstance(value, str) else value
