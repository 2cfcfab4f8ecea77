"""Alerts as plain-text mail."""

from email.message import EmailMessage

from firelane_contracts.catalog import Catalog
from firelane_contracts.events import MAX_DEPTH
from firelane_notifier.channels import Delivery, Undelivered
from firelane_platform.mail import MailClient, MailFailed, MailRefused, compose
from firelane_platform.mail.composing import parse_mailbox
from firelane_platform.settings import Settings

_ROUTED = (
    "You get this because an admin routed Firelane's alerts to this address."
    " To change that, edit the addresses (`alerts.email`) at {base}/settings/notifications"
)


class Mail:
    def __init__(self, settings: Settings, catalog: Catalog) -> None:
        self._client = MailClient.of(settings)
        self._base = settings.public_url
        self._catalog = catalog

    async def send(self, delivery: Delivery) -> None:
        routed = [] if delivery.alert.personal else self._catalog.rules.alerts.email
        to = routed or delivery.addresses
        try:
            message = self._compose(delivery, to, bool(routed))
            owed = [address for address in to if parse_mailbox(address)[1] in delivery.remaining]
            if delivery.remaining and not owed:
                return
            refused = await self._client.send(message, owed or None)
        except (MailFailed, ValueError) as failure:
            raise Undelivered(str(failure), lasting=isinstance(failure, MailRefused | ValueError)) from None
        if refused:
            reasons = "; ".join(f"{address}: {reason}" for address, reason in refused.items())
            lasting = all(reason.startswith("5") for reason in refused.values())
            raise Undelivered(f"The mail server refused {reasons}", lasting=lasting, remaining=list(refused))

    def _compose(self, delivery: Delivery, to: list[str], routed: bool) -> EmailMessage:
        alert = delivery.alert.routed() if routed else delivery.alert
        domain = parse_mailbox(self._client.sender)[1].rpartition("@")[2]
        return compose(
            sender=self._client.sender,
            to=to,
            subject=f"[Firelane] {alert.title}",
            text=alert.text(self._base, _ROUTED.format(base=self._base) if routed else "") + "\n",
            message_id=f"{delivery.id}@{domain}",
            # At this depth the mail sets off no trigger, whose failure could send the next.
            headers={"X-Firelane-Depth": str(MAX_DEPTH)},
        )
