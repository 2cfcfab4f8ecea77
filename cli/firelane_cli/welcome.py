"""What `up` does once it is ready: apply its files, make itself findable, and say what is there."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from shlex import quote
from typing import Any

from firelane_cli import discovery
from firelane_cli.applying import Bundle
from firelane_cli.client import Client, Refused
from firelane_cli.hosting.configuring import local_url
from firelane_cli.hosting.data_folder import DataFolder, write_private
from firelane_cli.hosting.wiring import Listening
from firelane_cli.output import fields, say, when
from firelane_cli.signed_curl import SAMPLE, signed_curl
from firelane_contracts.definitions.webhook import Webhook
from firelane_platform.settings import Settings

log = logging.getLogger(__name__)

_LISTED = 20


@dataclass
class Welcome:
    folder: DataFolder
    listening: Listening
    show_secrets: bool
    until_exit: ExitStack

    def __call__(self, settings: Settings, bundles: Sequence[Bundle]) -> None:
        assert settings.admin_token is not None
        token = settings.admin_token.get_secret_value()
        api = Client(local_url(self.listening.host, self.listening.port), token)
        changes = [change for bundle in bundles for change in _applied(api, bundle)]
        minted = {change["name"]: change for change in changes if change["webhook_secret"]}
        self._set_aside({} if self.show_secrets else minted)
        self._announce(discovery.Local(api.url, token, str(self.folder.path), str(Path.cwd())))
        try:
            automations = self._automations(api, minted)
        except Refused as refusal:
            # The server must stay up for whoever comes to repair it.
            automations = ["", f"The automations cannot be listed: {refusal.problem['detail']}"]
        say(*self._heading(settings, token), *automations)

    def _set_aside(self, minted: dict[str, Any]) -> None:
        """A new secret has no second showing, so one that is not printed waits in a file until `up` stops."""
        file = self.folder.new_webhooks
        file.unlink(missing_ok=True)
        if minted:
            lines = (f"{name} {one['webhook_url']} {one['webhook_secret']}" for name, one in minted.items())
            write_private(file, "\n".join(lines))
            self.until_exit.callback(file.unlink, missing_ok=True)

    def _announce(self, local: discovery.Local) -> None:
        try:
            self.until_exit.enter_context(discovery.announced(local))
        except (OSError, RuntimeError) as error:  # RuntimeError: there is no home folder
            log.warning("Commands will need FIRELANE_URL and FIRELANE_TOKEN to find this server: %s", error)

    def _heading(self, settings: Settings, token: str) -> list[str]:
        file = self.folder.admin_token
        kept = file.exists() and file.read_text().strip() == token
        facts = {
            "API": f"{settings.public_url}/api/v1",
            "Mail": f"SMTP on {self.listening.host}, port {self.listening.smtp_port}",
            "Data": self.folder.path,
            "Admin token": f"in {file}" if kept else "from FIRELANE_ADMIN_TOKEN",
        }
        return [f"Firelane is ready at {settings.public_url}", *fields(facts, "  ")]

    def _automations(self, api: Client, minted: dict[str, Any]) -> list[str]:
        page = api.get("automations", limit=_LISTED)
        listed = [one["name"] for one in page["items"]]
        lines = []
        for name in sorted({*listed, *(minted if self.show_secrets else ())}):
            secret = minted[name]["webhook_secret"] if name in minted else None
            lines += ["", *self._automation(api.get("automations", name), secret)]
        if page["next_cursor"]:
            lines += ["", "There are more: firelane list"]
        hint = "See what runs: firelane runs --follow" if listed else "Add automations: firelane apply FILE"
        return [*lines, "", hint]

    def _automation(self, one: Any, secret: str | None) -> list[str]:
        name, written = one["name"], one["definition"]["trigger"].get("webhook")
        webhook = None if written is None else Webhook.model_validate(written, extra="ignore")
        facts = {"URL": one["webhook_url"], "Address": one["email_address"]}
        if not self.show_secrets:
            facts = {label: value and f"see `firelane show {name}`" for label, value in facts.items()}
        facts["Next run"] = when(next(iter(one["next_runs"]), None))
        if secret and self.show_secrets:
            facts["Secret"] = f"{secret}  (shown only this once)"
        elif secret:
            facts["Secret"] = f"in {self.folder.new_webhooks}, until this stops"
        elif webhook and webhook.mints_secret:
            facts["Secret"] = f"not shown; `firelane webhook rotate-secret {name}` makes a new one"
        pasted = []
        if secret and webhook and webhook.signature == "native":
            spelled = None if self.show_secrets else (self._column(name, 2), self._column(name, 3))
            curl = signed_curl(one["webhook_url"], secret, spelled)
            pasted = ["  Try it by pasting this into a shell:", "", curl]
        elif webhook:
            facts["Try it"] = f"echo {SAMPLE} | firelane send {name} - --wait"
        heading = f"{name}: {one['schedule'] or one['trigger']}, {one['status']}"
        return [heading, *fields(facts, "  "), *pasted]

    def _column(self, name: str, number: int) -> str:
        """A shell word that reads it from what was set aside."""
        program = quote(f'$1 == "{name}" {{print ${number}}}')
        return f'"$(awk {program} {quote(str(self.folder.new_webhooks))})"'


def _applied(api: Client, bundle: Bundle) -> Any:
    applied = bundle.apply(api, activate=True)
    for warning in applied["warnings"]:
        log.warning("%s", warning)
    return applied["changes"]
