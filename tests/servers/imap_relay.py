"""Stands between a client and Dovecot, reading what passes, to cause faults that Dovecot will not."""

import asyncio
import contextlib
import ssl


class ImapRelay:
    def __init__(self, dovecot):
        self._dovecot = dovecot
        self._writers = set()
        self.commands = []
        self.connections = 0
        self.mute = False
        self.intercept = lambda command: None
        """May return the answer to give in Dovecot's place, without the tag."""
        self.rewrite = lambda answer: answer

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0, ssl=self._dovecot.server_tls())
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self.drop()

    @property
    def open_connections(self):
        return len(self._writers)

    @property
    def idling(self):
        return bool(self._writers and self.commands) and self.commands[-1].endswith(b" IDLE\r\n")

    def drop(self):
        self.commands.append(b"(dropped)")
        for writer in self._writers:
            writer.transport.abort()

    async def _serve(self, reader, writer):
        self.connections += 1
        context = ssl.create_default_context(cadata=self._dovecot.ca)
        answers, upstream = await asyncio.open_connection("127.0.0.1", self._dovecot.port, ssl=context)
        self._writers.add(writer)
        answering = asyncio.create_task(self._answer(answers, writer))
        with contextlib.suppress(OSError):
            while command := await reader.readline():
                self.commands.append(command)
                if answer := self.intercept(command):
                    writer.write(command.split()[0] + b" " + answer + b"\r\n")
                elif not self.mute:
                    upstream.write(command)
        self._writers.discard(writer)
        answering.cancel()
        upstream.transport.abort()
        writer.transport.abort()

    async def _answer(self, answers, writer):
        with contextlib.suppress(OSError):
            while data := await answers.read(2**16):
                if not self.mute:
                    writer.write(self.rewrite(data))
        writer.close()
