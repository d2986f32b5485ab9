"""Internal: the supervisor's children. `web DESCRIPTOR` or `worker`."""

import asyncio
import gc
import os
import socket
import sys
import threading
from pathlib import Path

from chatapp.ops.startup import start_django

_MAX_SOCKET_MESSAGE = 8 << 20  # a temporary chat travels whole
_SWITCH_SECONDS = 0.0005
# Autobahn then resets the socket, which can lose its last message. Its own one second is rounded
# down to the clock's next whole one, and so may be none.
_CLOSING_SECONDS = 10


def serve(descriptor: int, *, keep_schedule: bool = True) -> None:
    """Serve on a socket that is already listening, and take turns and jobs."""
    import uvloop

    asyncio.set_event_loop_policy(uvloop.EventLoopPolicy())  # before Daphne makes its loop
    from daphne.server import twisted_loop
    from django.conf import settings
    from django.urls import get_resolver
    from twisted.internet import reactor

    from chatapp.base import background, live
    from chatapp.base.database import with_retry
    from chatapp.base.jobs import runners, schedule
    from chatapp.deletion import leftovers
    from chatapp.knowledge import indexing
    from chatapp.ops import heap, intake, tls
    from chatapp.ops.asgi import application
    from chatapp.ops.outflow import PacedServer
    from chatapp.ops.watch import OutageMonitor
    from chatapp.policies import classifiers
    from chatapp.tools import interpreter, toolbox
    from chatapp.turns import runner

    async def work() -> None:
        await asyncio.gather(runner.run(), live.bridge())

    async def load_models() -> None:
        loading = await with_retry(classifiers.preload)
        await asyncio.gather(*map(asyncio.wrap_future, loading), return_exceptions=True)
        await with_retry(toolbox.refresh)
        # The libraries' objects stay for good, and each full collection would stop every stream
        # to walk them.
        gc.freeze()

    def begin() -> None:
        intake.install(server.http_factory)
        server.ws_factory.closeHandshakeTimeout = _CLOSING_SECONDS
        factory = server.http_factory
        if settings.SERVED_PEM:
            factory = tls.wrap(factory, Path(settings.SERVED_PEM))
        # Daphne's own `fd:` endpoint assumes IPv4.
        with socket.socket(fileno=descriptor) as listener:
            listener.setblocking(False)
            reactor.adoptStreamPort(descriptor, listener.family, factory)
        # Without its turns the process is useless. It exits, and the supervisor starts another.
        background.spawn(work()).add_done_callback(lambda _: os._exit(1))
        runners.start()
        if keep_schedule:  # or else Celery beat does
            threading.Thread(target=schedule.keep, name="schedule", daemon=True).start()
        threading.Thread(target=indexing.keep, name="index", daemon=True).start()
        threading.Thread(target=OutageMonitor().keep, name="watch", daemon=True).start()
        threading.Thread(target=heap.keep, name="heap", daemon=True).start()
        interpreter.tested()
        background.spawn(load_models())

    leftovers.sweep_at_start()
    # A thread that returns from SQLite, a socket or torch waits this long for a busy one's GIL.
    sys.setswitchinterval(_SWITCH_SECONDS)
    get_resolver().check()  # imports every view now, rather than during the first request
    server = PacedServer(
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
        from chatapp.base.jobs.worker import work

        work()
