"""A real SMTP server that keeps what it is sent."""

import email
import email.policy
from email.message import EmailMessage
from typing import Self

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import SMTP, Envelope, Session

from firelane_testing.servers.ports import free_port
from firelane_testing.waiting import eventually


class MailSink:
    def __init__(self) -> None:
        self.port = free_port()
        self.url = f"smtp://127.0.0.1:{self.port}"
        self.received: list[tuple[list[str], EmailMessage]] = []
        """Each mail with its recipients."""
        self.script: list[str] = []
        """Replies for the next messages, such as "451 later", which are then not kept."""
        self._controller: Controller | None = None

    def start(self) -> None:
        self._controller = Controller(
            self, "127.0.0.1", self.port, server_hostname="sink.test", data_size_limit=100 * 2**20
        )
        self._controller.start()

    def stop(self) -> None:
        if self._controller:
            self._controller.stop()
            self._controller = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def to(self, address: str) -> list[EmailMessage]:
        return [message for recipients, message in self.received if address in recipients]

    def wait(self, address: str, count: int = 1, timeout: float = 20) -> list[EmailMessage]:
        """All mail to `address`, once there are `count` or more."""

        def arrived() -> bool:
            assert len(self.to(address)) >= count, (
                f"{len(self.to(address))} of {count} mails came to {address}. "
                f"The latest to anybody: {[(to, mail['subject']) for to, mail in self.received[-5:]]}"
            )
            return True

        eventually(arrived, timeout)
        return self.to(address)

    async def handle_DATA(self, server: SMTP, session: Session, envelope: Envelope) -> str:
        if self.script:
            return self.script.pop(0)
        message = email.message_from_bytes(envelope.original_content or b"", policy=email.policy.default)
        self.received.append((list(envelope.rcpt_tos), message))
        return "250 OK"
