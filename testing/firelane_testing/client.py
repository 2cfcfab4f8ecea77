"""Applying definitions and awaiting runs, through the API."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import httpx

from firelane_contracts import jsontext
from firelane_contracts.statuses import LIVE
from firelane_testing.waiting import eventually

Json = dict[str, Any]


def ok(response: httpx.Response) -> Any:
    __tracebackhide__ = True
    assert response.is_success, f"{response.status_code} {response.text}"
    return response.json() if response.content else None


class Client:
    def __init__(self, url: str, token: str) -> None:
        self.url = url
        self.token = token
        authorization = {"authorization": f"Bearer {token}"}
        self.api = httpx.Client(base_url=f"{url}/api/v1", headers=authorization, timeout=60, trust_env=False)
        self.http = httpx.Client(timeout=60, trust_env=False)
        self.webhook_urls: dict[str, str] = {}
        self.webhook_secrets: dict[str, str] = {}
        """Those that Firelane minted, by automation."""

    def apply(self, definitions: Mapping[str, Any], activate: bool = True, **options: Any) -> Json:
        return self._applied(self._offer(definitions, activate, options))

    def automation(self, name: str) -> Json:
        return dict(ok(self.api.get(f"/automations/{name}")))

    def act(self, name: str, action: str, **body: Any) -> Any:
        """Such as `pause`, `resume` or `run`."""
        return ok(self.api.post(f"/automations/{name}/{action}", json=body or None))

    def runs(self, automation: str | None = None, **filters: Any) -> list[Json]:
        """All of them, oldest first."""
        return self._all("/runs", {"automation": automation} | filters if automation else filters)[::-1]

    def wait_run(self, id: str, *statuses: str, timeout: float = 20) -> Json:
        """The run, once it has one of `statuses` or, without any, has ended."""
        __tracebackhide__ = True

        def reached() -> Json:
            run: Json = ok(self.api.get(f"/runs/{id}"))
            assert run["status"] in statuses or _has_ended(run), f"After {timeout} s: {_story(run)}"
            return run

        run = eventually(reached, timeout)
        assert not statuses or run["status"] in statuses, f"Not {' or '.join(statuses)}: {_story(run)}"
        return run

    def wait_runs(self, automation: str, count: int = 1, timeout: float = 20, **filters: Any) -> list[Json]:
        """Its ended runs, oldest first, once there are `count` or more."""
        __tracebackhide__ = True

        def ended() -> list[Json]:
            runs = list(filter(_has_ended, self.runs(automation, **filters)))
            assert len(runs) >= count, f"{len(runs)} of {count} runs of {automation} ended in {timeout} s."
            return runs

        with self._explaining(automation):
            return eventually(ended, timeout)

    def _offer(self, definitions: Mapping[str, Any], activate: bool, options: Json) -> httpx.Response:
        params = {"activate": activate, **options}
        return self.api.post("/apply", content=jsontext.dumps(definitions), params=params)

    def _applied(self, answer: httpx.Response) -> Json:
        applied: Json = ok(answer)
        for change in applied["changes"]:
            if change.get("webhook_url"):
                self.webhook_urls[change["name"]] = change["webhook_url"]
            if change.get("webhook_secret"):
                self.webhook_secrets[change["name"]] = change["webhook_secret"]
        return applied

    def _all(self, path: str, filters: Json) -> list[Json]:
        params, found = {"limit": 1000, **filters}, []
        while True:
            page = ok(self.api.get(path, params=params))
            found += page["items"]
            if not page["next_cursor"]:
                return found
            params["cursor"] = page["next_cursor"]

    @contextlib.contextmanager
    def _explaining(self, automation: str) -> Iterator[None]:
        """Adds to a failure what `firelane why` would say."""
        __tracebackhide__ = True
        try:
            yield
        except AssertionError as failure:
            why = self.api.get(f"/automations/{automation}/why")
            if not why.is_success:
                raise
            lines = [finding["text"] for finding in why.json()["findings"]]
            lines += [
                f"{entry['at']} {entry['status']}: {entry['text']}" for entry in why.json()["deliveries"]
            ]
            raise AssertionError("\n".join([str(failure), *lines])) from None


def _has_ended(run: Json) -> bool:
    return run["status"] not in LIVE


def _story(run: Json) -> str:
    until = f" until {run['wake_at']}" if run["wake_at"] else ""
    head = f"run {run['id']} of {run['automation'] or run['workflow']} is {run['status']}{until}"
    lines = [": ".join(filter(None, (head, run["reason"], run["detail"], run["error"])))]
    for step in run["steps"] or ():
        told = f"  step {step['id'] or step['path']} ({step['kind']}) {step['status']}"
        lines.append(": ".join(filter(None, (told, step["error"], *step["log"]))))
    return "\n".join(lines)
