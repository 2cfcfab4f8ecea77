"""Alerts over HTTP: to Slack, and to a webhook of the organization's own."""

import html
import time
from collections.abc import Mapping

from firelane_contracts import jsontext, signing
from firelane_contracts.catalog import Catalog
from firelane_contracts.moments import retry_after, rfc3339
from firelane_notifier.channels import Delivery, Undelivered
from firelane_platform.egress.http import BadRequest, Forbidden, HttpClient, RequestFailed, TooLarge
from firelane_platform.service import Parts
from firelane_platform.vault import WrongKey

_TIMEOUT_SECONDS = 15
_ANSWER_BYTES = 2**20
_LONGEST_WAIT = 3600


class Posting:
    def __init__(self, parts: Parts, catalog: Catalog) -> None:
        self._http = HttpClient(parts.settings.egress_allow)
        self._base = parts.settings.public_url
        self._vault = parts.vault
        self._catalog = catalog

    async def to_slack(self, delivery: Delivery) -> None:
        route, alert = self._catalog.rules.alerts.slack, delivery.alert.routed()
        assert route is not None
        message = {
            # With these three escaped and no markup, an error can neither ping a channel nor disguise a link.
            "text": html.escape(f"{alert.title}\n\n{alert.text(self._base)}".strip(), quote=False),
            "mrkdwn": False,
            "unfurl_links": False,
            "unfurl_media": False,
        }
        await self._post(self._secret(route.secret).strip(), jsontext.dumps(message), {})

    async def to_webhook(self, delivery: Delivery) -> None:
        route, alert = self._catalog.rules.alerts.webhook, delivery.alert.routed()
        assert route is not None
        data = alert.model_dump(include={"kind", "title", "automation", "workflow", "agent", "incident"})
        data |= {"run_id": alert.run, "text": alert.text(self._base), "link": alert.link(self._base)}
        body = jsontext.dumps({"type": f"alert.{alert.kind}", "timestamp": rfc3339(alert.at), "data": data})
        try:
            headers = signing.standard_headers(
                self._secret(route.secret), delivery.id, int(time.time()), body
            )
        except ValueError as error:
            raise Undelivered(f"The secret {route.secret!r} cannot sign: {error}", lasting=True) from None
        await self._post(route.url, body, headers)

    async def close(self) -> None:
        await self._http.close()

    def _secret(self, name: str) -> str:
        if (entry := self._catalog.secret(name, None)) is None:
            raise Undelivered(f"There is no secret named {name!r}", lasting=True)
        try:
            return self._vault.open(entry.value)
        except WrongKey as error:
            raise Undelivered(str(error), lasting=True) from None

    async def _post(self, url: str, body: bytes, headers: Mapping[str, str]) -> None:
        headers = {"Content-Type": "application/json", **headers}
        try:
            answer = await self._http.request(
                "POST", url, headers=headers, body=body, timeout=_TIMEOUT_SECONDS, max_bytes=_ANSWER_BYTES
            )
        except RequestFailed as failure:
            lasting = isinstance(failure, Forbidden | BadRequest | TooLarge)
            raise Undelivered(str(failure), lasting=lasting) from None
        if not 200 <= answer.status < 300:
            # The body stays out: an error page may repeat the URL, which for Slack is the secret.
            passing = answer.status >= 500 or answer.status in (408, 429)
            wait = min(retry_after(answer.headers), _LONGEST_WAIT)
            raise Undelivered(f"It answered {answer.status}", lasting=not passing, wait=wait)
