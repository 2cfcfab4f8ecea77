"""What `up` does once it is ready: apply its files, make itself findable, and say what is there."""

import logging
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from firelane_cli import discovery
from firelane_cli.applying import Bundle
from firelane_cli.client import Client, Refused
from firelane_cli.hosting.configuring import local_url
from firelane_cli.hosting.data_folder import DataFolder
from firelane_cli.hosting.wiring import Listening
from firelane_cli.output import fields, say, when
from firelane_cli.signed_curl import LOOPBACK, SAMPLE, is_loopback, signed_curl
from firelane_contracts.definitions.webhook import Webhook
from firelane_platform.settings import Settings

log = logging.getLogger(__name__)

_LISTED = 20


@dataclass
class Welcome:
    folder: DataFolder
    listening: Listening
    show_secrets: bool | None
    until_exit: ExitStack

    def __call__(self, settings: Settings, bundles: Sequence[Bundle]) -> None:
        assert settings.admin_token is not None
        token = settings.admin_token.get_secret_value()
        api = Client(local_url(self.listening.host, self.listening.port), token)
        changes = [change for bundle in bundles for change in _applied(api, bundle)]
        minted = {change["name"]: change["webhook_secret"] for change in changes if change["webhook_secret"]}
        self._announce(discovery.Local(api.url, token, str(self.folder.path), str(Path.cwd())))
        try:
            automations = self._automations(api, settings, minted)
        except Refused as refusal:
            # The server must stay up for whoever comes to repair it.
            automations = ["", f"The automations cannot be listed: {refusal.problem['detail']}"]
        say(*self._heading(settings, token), *automations)

    def _announce(self, local: discovery.Local) -> None:
        try:
            self.until_exit.enter_context(discovery.announced(local))
        except (OSError, RuntimeError) as error:  # RuntimeError: there is no home folder
            log.warning("Commands will need FIRELANE_URL and FIRELANE_TOKEN to find this server: %s", error)

    def _heading(self, settings: Settings, token: str) -> list[str]:
        file = self.folder.admin_token
        kept = file.exists() and file.read_text().strip() == token
        facts = {
            "API": f"{settings.public_url.rstrip('/')}/api/v1",
            "Mail": f"SMTP on {self.listening.host}, port {self.listening.smtp_port}",
            "Data": self.folder.path,
            "Admin token": f"in {file}" if kept else "from FIRELANE_ADMIN_TOKEN",
        }
        return [f"Firelane is ready at {settings.public_url}", *fields(facts, "  ")]

    def _automations(self, api: Client, settings: Settings, minted: dict[str, str]) -> list[str]:
        page = api.get("automations", limit=_LISTED)
        listed = [one["name"] for one in page["items"]]
        reveal = sys.stdout.isatty() if self.show_secrets is None else self.show_secrets
        # A new secret has no second showing, so a script gets it too, if it opens only a loopback port.
        local = is_loopback(settings.hooks_base) and self.listening.host in LOOPBACK
        reveal_new = reveal or (local and self.show_secrets is None)
        lines = []
        for name in sorted({*listed, *(minted if reveal_new else ())}):
            one = api.get("automations", name)
            lines += ["", *_automation(one, minted.get(name), reveal_new if name in minted else reveal)]
        if page["next_cursor"]:
            lines += ["", "There are more: firelane list"]
        hint = "See what runs: firelane runs --follow" if listed else "Add automations: firelane apply FILE"
        return [*lines, "", hint]


def _applied(api: Client, bundle: Bundle) -> Any:
    applied = bundle.apply(api, activate=True)
    for warning in applied["warnings"]:
        log.warning("%s", warning)
    return applied["changes"]


def _automation(one: Any, secret: str | None, reveal: bool) -> list[str]:
    name, written = one["name"], one["definition"]["trigger"].get("webhook")
    webhook = None if written is None else Webhook.model_validate(written, extra="ignore")
    facts = {"URL": one["webhook_url"], "Address": one["email_address"]}
    if not reveal:
        facts = {label: value and f"see `firelane show {name}`" for label, value in facts.items()}
        secret = None
    facts["Next run"] = when(next(iter(one["next_runs"]), None))
    if secret:
        facts["Secret"] = f"{secret}  (shown only this once)"
    elif webhook and webhook.mints_secret:
        facts["Secret"] = f"not shown; `firelane webhook rotate-secret {name}` makes a new one"
    pasted = []
    if secret and webhook and webhook.signature == "native":
        pasted = ["  Try it by pasting this into a shell:", "", signed_curl(one["webhook_url"], secret)]
    elif webhook:
        facts["Try it"] = f"echo {SAMPLE} | firelane send {name} - --wait"
    return [f"{name}: {one['schedule'] or one['trigger']}, {one['status']}", *fields(facts, "  "), *pasted]
