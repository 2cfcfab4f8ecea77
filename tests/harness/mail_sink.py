"""A real SMTP server that keeps what it is sent."""

import email
import email.policy

from aiosmtpd.controller import Controller

from tests.harness.waiting import eventually
from tests.servers import free_port


class MailSink:
    def __init__(self):
        self.port = free_port()
        self.url = f"smtp://127.0.0.1:{self.port}"
        self.received = []
        """(recipients, message) pairs."""
        self.script = []
        """Replies for the next messages, such as "451 later", which are then not kept."""
        self._controller = None

    def start(self):
        self._controller = Controller(
            self, "127.0.0.1", self.port, server_hostname="sink.test", data_size_limit=100 * 2**20
        )
        self._controller.start()

    def stop(self):
        if self._controller:
            self._controller.stop()
            self._controller = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def to(self, address):
        return [message for recipients, message in self.received if address in recipients]

    def wait(self, address, count=1, timeout=20):
        eventually(lambda: len(self.to(address)) >= count, timeout)
        return self.to(address)

    async def handle_DATA(self, server, session, envelope):
        if self.script:
            return self.script.pop(0)
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.received.append((list(envelope.rcpt_tos), message))
        return "250 OK"
