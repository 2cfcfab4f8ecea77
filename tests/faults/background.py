"""One event loop for the senders, the sink and the proxies, beside the threads that inject faults."""

import asyncio
import contextlib
import threading

import uvloop


class Background(contextlib.ExitStack):
    def __enter__(self):
        self._loop = uvloop.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.callback(self._loop.call_soon_threadsafe, self._loop.stop)
        return self

    def submit(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    def run(self, coroutine):
        return self.submit(coroutine).result()

    def enter(self, context):
        """Enter an asynchronous context until this one is left."""
        value = self.run(context.__aenter__())
        self.callback(lambda: self.run(context.__aexit__(None, None, None)))
        return value
