"""Firelane as real processes, driven through its public interfaces, and the sinks that its steps call."""

from tests.harness.deployment import Deployment, Servers
from tests.harness.mail_sink import MailSink
from tests.harness.senders import native_headers
from tests.harness.sink import Sink
from tests.harness.waiting import eventually, stays

__all__ = ["Deployment", "MailSink", "Servers", "Sink", "eventually", "native_headers", "stays"]
