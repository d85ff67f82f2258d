"""A constant reply from the same HTTP server: the most that any Python behind it could do."""

import asyncio
import sys
import threading

import uvloop

from spotweb.runtime import http

BODY = b"{}".ljust(300)  # as long as a status


async def constant(scope, receive, send):
    if scope["type"] == "lifespan":
        await receive()
        await send({"type": "lifespan.startup.complete"})
        await asyncio.Future()
    await send({"type": "http.response.start", "status": 200, "headers": [(b"content-type", b"application/json")]})
    await send({"type": "http.response.body", "body": BODY})


if __name__ == "__main__":
    uvloop.run(http.listen(constant, "127.0.0.1", int(sys.argv[1]), threading.Event()))
