"""Internal: the supervisor's children. `web DESCRIPTOR` or `worker`."""

import asyncio
import os
import socket
import sys
import threading

from chatapp.ops.startup import start_django

_MAX_SOCKET_MESSAGE = 8 << 20  # a temporary chat travels whole


def serve(descriptor: int, *, keep_schedule: bool = True) -> None:
    """Serve on a socket that is already listening, and take turns and jobs."""
    from daphne.server import Server, twisted_loop
    from django.urls import get_resolver
    from twisted.internet import reactor

    from chatapp import background, live
    from chatapp.asgi import application
    from chatapp.database import query
    from chatapp.jobs import runners, schedule
    from chatapp.knowledge import indexing
    from chatapp.policies import classifiers
    from chatapp.tools import interpreter
    from chatapp.turns import runner

    async def work() -> None:
        await asyncio.gather(runner.run(), live.bridge())

    def begin() -> None:
        # Daphne's own `fd:` endpoint assumes IPv4.
        with socket.socket(fileno=descriptor) as listener:
            listener.setblocking(False)
            reactor.adoptStreamPort(descriptor, listener.family, server.http_factory)
        # Without its turns the process is useless. It exits, and the supervisor starts another.
        background.spawn(work()).add_done_callback(lambda _: os._exit(1))
        runners.start()
        if keep_schedule:  # or else Celery beat does
            threading.Thread(target=schedule.keep, name="schedule", daemon=True).start()
        threading.Thread(target=indexing.keep, name="index", daemon=True).start()
        interpreter.tested()
        background.spawn(query(classifiers.preload))

    get_resolver().check()  # imports every view now, rather than during the first request
    server = Server(
        application,
        endpoints=["adopted"],
        signal_handlers=False,
        websocket_max_message_size=_MAX_SOCKET_MESSAGE,
        websocket_max_frame_size=_MAX_SOCKET_MESSAGE,
        server_name="hearth",
    )
    server.endpoints.clear()  # it insists on being given one
    background.attach(twisted_loop)
    background.call_soon(begin)
    server.run()


def _exit_with_supervisor() -> None:
    """There is nothing to wind down: turns and jobs are built to survive their process."""
    while os.read(sys.stdin.fileno(), 1024):
        pass
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_exit_with_supervisor, daemon=True).start()
    start_django()
    if sys.argv[1] == "web":
        serve(int(sys.argv[2]))
    else:
        from chatapp.jobs.worker import work

        work()
