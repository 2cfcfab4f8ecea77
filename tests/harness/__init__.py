"""Firelane as real processes, driven through its public interfaces, and the sinks that its steps call."""

from firelane_testing.mail_sink import MailSink
from firelane_testing.sink import Sink
from firelane_testing.waiting import eventually, stays
from tests.harness.deployment import Deployment, Servers
from tests.harness.senders import native_headers

__all__ = ["Deployment", "MailSink", "Servers", "Sink", "eventually", "native_headers", "stays"]
