import asyncio
import sys

import uvloop
from aiosmtpd.handlers import Sink
from aiosmtpd.smtp import SMTP


async def serve(port):
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: SMTP(Sink(), hostname="sink.test"), "127.0.0.1", port)
    await server.serve_forever()


uvloop.run(serve(int(sys.argv[1])))
