"""A mailbox of a deployment: an account in Dovecot, and the SMTP server that sends its mail."""

import base64
import email
import email.policy
import uuid

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.servers import free_port
from tests.servers.dovecot import PASSWORD


class Submission:
    """Takes mail only over TLS, from someone who has signed in."""

    def __init__(self, dovecot, starttls):
        self.port = free_port()
        self.received = []
        self.script = []
        tls = {"tls_context" if starttls else "ssl_context": dovecot.server_tls()}
        self.controller = Controller(
            self,
            "127.0.0.1",
            self.port,
            server_hostname="smtp.test",
            authenticator=self._sign_in,
            auth_require_tls=starttls,
            **tls,
        )

    def _sign_in(self, server, session, envelope, mechanism, login):
        return AuthResult(success=login.password.decode() == PASSWORD, handled=False)

    async def auth_XOAUTH2(self, server, arguments):
        valid = f"auth=Bearer {PASSWORD}\1".encode() in base64.b64decode(arguments[1])
        return AuthResult(success=valid, handled=False)

    async def handle_DATA(self, server, session, envelope):
        assert session.authenticated
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.received.append((envelope.rcpt_tos, message))
        return self.script.pop(0) if self.script else "250 OK"


class Account:
    def __init__(self, firelane, dovecot, smtp, starttls):
        self.firelane = firelane
        self.dovecot = dovecot
        self.smtp = smtp
        self.name = f"box-{uuid.uuid4().hex[:10]}"
        self.username = dovecot.new_account()
        self.definition = {
            "host": "127.0.0.1",
            "port": dovecot.port,
            "ca": dovecot.ca,
            "username": self.username,
            "secret": firelane.add_secret(PASSWORD),
            "smtp": {"host": "127.0.0.1", "port": smtp.port, "tls": "starttls" if starttls else "implicit"},
            "recipients": ["customers.example"],
        }
        self.watching = []
        self.define()

    def define(self, **fields):
        self.firelane.apply({"mailboxes": {self.name: self.definition | fields}})

    def watch(self, steps, **filters):
        self.watching.append(self.firelane.add(steps, {"mailbox": {"name": self.name, **filters}}))
        return self.watching[-1]

    def deliver(self, *mails):
        self.dovecot.deliver(self.username, *mails)

    def compose(self, to):
        letter = {"mailbox": self.name, "to": "{{webhook.to}}", "subject": "News", "text": "Hello"}
        name = self.firelane.add([{"compose": letter, "retry": {"backoff": "10ms"}}])
        return self.firelane.wait_run(self.firelane.fire(name, {"to": to}))
