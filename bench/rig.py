"""What all systems share: the servers, the sink, and the event loop that carries the traffic."""

import asyncio
import contextlib
import tempfile
import threading
from functools import cached_property

import uvloop

from bench.sink import Sink
from tests.harness import MailSink, Servers
from tests.harness.model_server import ModelServer
from tests.servers import Kafka, Postgres, Redis
from tests.servers.dovecot import Dovecot


class Rig(contextlib.ExitStack):
    """A server starts when it is first asked for, and then serves every later scenario."""

    def __enter__(self):
        self._root = self.enter_context(tempfile.TemporaryDirectory(prefix="firelane-bench-"))
        self._loop = uvloop.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.callback(self._loop.call_soon_threadsafe, self._loop.stop)
        self.sink = Sink()
        server = self.run(self.sink.listen())
        self.callback(self._loop.call_soon_threadsafe, server.close)
        return self

    def begin(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    def run(self, coroutine):
        return self.begin(coroutine).result()

    def folder(self):
        return tempfile.TemporaryDirectory(dir=self._root)

    def servers(self):
        return Servers(self.kafka, self.postgres, self.redis)

    @cached_property
    def kafka(self):
        return self.enter_context(Kafka())

    @cached_property
    def postgres(self):
        return self.enter_context(Postgres())

    @cached_property
    def redis(self):
        return self.enter_context(Redis())

    @cached_property
    def dovecot(self):
        return self.enter_context(Dovecot())

    @cached_property
    def mail_sink(self):
        return self.enter_context(MailSink())

    @cached_property
    def model(self):
        return self.enter_context(ModelServer())

    @cached_property
    def durable_redis(self):
        return self.enter_context(Redis("--appendonly", "yes", "--appendfsync", "everysec"))
