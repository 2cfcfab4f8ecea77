"""What the `firelane` fixture gives a test."""

import contextlib
import subprocess
import sys
import uuid
from collections.abc import Mapping
from datetime import datetime
from email.message import EmailMessage
from pathlib import Path
from typing import Any, Literal, Self

import httpx

from firelane_contracts import jsontext, sources
from firelane_contracts.definitions.webhook import Webhook
from firelane_testing import letters, signing
from firelane_testing.client import Client, Json, ok
from firelane_testing.clock import Clock, instant
from firelane_testing.deployment import ADMIN, Deployment
from firelane_testing.mail_sink import MailSink
from firelane_testing.offset import Offset
from firelane_testing.sink import Sink, Target
from firelane_testing.waiting import eventually


class Firelane(Deployment):
    """`files` is the folder in which `apply` looks for a file's name."""

    def __init__(
        self,
        folder: Path,
        addresses: Mapping[str, str] | None = None,
        *,
        files: Path = Path(),
        now: str | datetime | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.sink, self.mail_sink, self._offset = Sink(), MailSink(), Offset(folder / "clock")
        self._start = instant(now) if now else None
        self._files = files
        self._secrets: dict[str, str] = {}
        self._people: dict[str, Client] = {ADMIN: self}
        self._stack = contextlib.ExitStack()
        settings = {"FIRELANE_SMTP_URL": self.mail_sink.url, "FIRELANE_SMTP_TRUSTED_RELAYS": "127.0.0.1"}
        launcher = (sys.executable, "-m", "firelane_testing.launcher", str(folder / "clock"), self.sink.url)
        super().__init__(folder, addresses, None, settings | dict(env or {}), launcher)
        self.env["FIRELANE_EGRESS_ALLOW"] += ",127.0.0.1,localhost"
        self.clock = Clock(self, self._offset)

    def __enter__(self) -> Self:
        if self._start:
            # Early, since starting takes a while and the clock cannot go back.
            self._offset.move_to(self._start - 600)
        super().__enter__()
        try:
            for part in (self.sink, self.mail_sink, self.clock):
                self._stack.enter_context(part)
            ok(self.api.patch("/settings", json={"run_now_per_minute": 100_000}))
        except BaseException:
            self.__exit__()
            raise
        if self._start:
            self._offset.move_to(self._start)
        return self

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self._stack.close()

    def apply(
        self, definitions: Mapping[str, Any] | str | Path, activate: bool = True, **options: Any
    ) -> Json:
        """From a file, or as a file would give them."""
        __tracebackhide__ = True
        if isinstance(definitions, Mapping):
            return super().apply(definitions, activate, **options)
        source = sources.read((self._files / definitions).read_bytes(), str(definitions))
        answer = self._offer(source.data, activate, options)
        assert answer.status_code != 422, "\n".join(
            f"{source.name}:{source.line(error['path'])}: {error['message']}"
            for error in answer.json()["errors"]
        )
        return self._applied(answer)

    def secret(self, name: str, value: str, **options: Any) -> None:
        ok(self.api.put(f"/secrets/{name}", json={"value": value, **options}))
        self._secrets[name] = value

    def stand_in(self, host: str, **behaviour: Any) -> Target:
        """Answers, and keeps, the requests that Firelane makes to `host`."""
        return self.sink.target(
            httpx.URL(host if "//" in host else f"//{host}").raw_host.decode(), **behaviour
        )

    def webhook(self, automation: str, payload: Any = None, headers: Mapping[str, str] | None = None) -> str:
        """Deliver bytes, or a value as JSON, signed as the automation expects. Returns the run's id."""
        __tracebackhide__ = True
        found = self.automation(automation)
        assert found["webhook_url"], f"{automation} has no webhook"
        webhook = Webhook.model_validate(found["definition"]["trigger"]["webhook"])
        secret = (
            self._secrets.get(webhook.secret) if webhook.secret else self.webhook_secrets.get(automation, "")
        )
        assert secret is not None, f"Give {automation} its secret first: secret({webhook.secret!r}, …)"
        named = {name.lower(): value for name, value in (headers or {}).items()}
        url, body, signed = signing.sign(
            webhook, secret, self._offset.now(), found["webhook_url"], payload, named
        )
        with self._explaining(automation):
            return str(ok(self.http.post(url, content=body, headers=signed))["executionId"])

    def mail(
        self,
        automation: str,
        sender: str | EmailMessage,
        subject: str = "",
        text: str = "",
        attachments: Mapping[str, bytes] | None = None,
    ) -> str:
        """Deliver a mail, or a whole message, as if its sender were proven. Returns the run's id."""
        __tracebackhide__ = True
        address = self.automation(automation)["email_address"]
        assert address, f"{automation} has no mail address"
        if isinstance(sender, str):
            sender = letters.compose(sender, address, subject, text, attachments or {}, self.clock.now)
        earlier = {run["id"] for run in self.runs(automation)}
        letters.deliver(self.smtp_port, address, sender)

        def recorded() -> str:
            new = [run["id"] for run in self.runs(automation) if run["id"] not in earlier]
            assert new, f"The mail was accepted and started no run of {automation}. Was it sent before?"
            return str(new[-1])

        return eventually(recorded)

    def event(self, name: str, data: Any = None, **fields: Any) -> list[str]:
        """Returns the ids of the runs that it starts."""
        event = jsontext.dumps({"name": name, "data": {} if data is None else data, **fields})
        return list(ok(self.api.post("/events", content=event))["run_ids"])

    def add_record(self, table: str, fields: Mapping[str, Any]) -> str:
        return str(
            ok(self.api.post(f"/tables/{table}/records", content=jsontext.dumps({"fields": fields})))["id"]
        )

    def update_record(self, table: str, id: str, fields: Mapping[str, Any]) -> None:
        ok(self.api.patch(f"/tables/{table}/records/{id}", content=jsontext.dumps({"fields": fields})))

    def records(self, table: str, **filters: Any) -> list[Json]:
        """The fields and `id` of each, oldest first."""
        found = self._all(f"/tables/{table}/records", {"sort": "created_at"} | filters)
        return [record["fields"] | {"id": record["id"]} for record in found]

    def alerts(self, **filters: Any) -> list[Json]:
        """The admin's notifications, oldest first."""
        return self._all("/notifications", filters)[::-1]

    def decide(
        self,
        run: str,
        decision: Literal["approve", "reject"],
        by: str | None = None,
        comment: str = "",
    ) -> None:
        """Once the run asks, as `by` or else as its first approver."""
        __tracebackhide__ = True
        self.clock.settle()
        self.wait_run(run, "awaiting_approval")
        (asked,) = [one for one in self._all(f"/runs/{run}/approvals", {}) if one["status"] == "pending"]
        answer = {"step": asked["step"], "decision": decision, "comment": comment}
        ok(self._person(by or asked["approvers"][0]).api.post(f"/runs/{run}/approval", json=answer))

    def _person(self, address: str) -> Client:
        if (address := address.lower()) not in self._people:
            ok(self.api.post("/people", json={"email": address, "role": "viewer"}))
            with httpx.Client(base_url=self.api.base_url, timeout=60, trust_env=False) as browser:
                link = f"/links/{self._link_for(address).rpartition('/')[2]}"
                ok(browser.post(link, json={"password": uuid.uuid4().hex}))
                browser.headers["x-csrf-token"] = ok(browser.get("/me"))["csrf"]
                token = ok(browser.post("/tokens", json={"name": "tests"}))["token"]
            self._people[address] = person = Client(self.url, token)
            self._stack.callback(person.api.close)
        return self._people[address]

    def _link_for(self, address: str) -> str:
        """No API token is given one."""
        command = [*self.command, "people", "link", address, "--data", str(self.data)]
        done = subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()
