"""The network between a browser and the app: a loopback relay that can fail in chosen ways."""

import re
import socket
import threading
from contextlib import suppress


class Relay:
    def __init__(self, app):
        self.drops_upgrade = False  # as a proxy does that was not told about websockets
        self.loses_answers = False  # requests arrive, and nothing comes back
        self.loses_answers_from = None  # bytes of the request with which that begins
        self._target = ("127.0.0.1", app.port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = []
        self._down = False
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}{app.base_path}/"

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.cut()
        _hang_up(self._listener)

    def cut(self):
        self._down = True
        while self._sockets:
            _hang_up(self._sockets.pop())

    def mend(self):
        self._down = self.loses_answers = False
        self.loses_answers_from = None

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                if self._down:
                    near.close()
                    continue
                far = socket.create_connection(self._target)
                self._sockets += [near, far]
                for way in ((near, far, self._request), (far, near, self._answer)):
                    threading.Thread(target=self._pump, args=way, daemon=True).start()

    def _pump(self, source, sink, alter):
        with suppress(OSError):
            while (data := source.recv(65536)) and not self._down:
                sink.sendall(alter(data))
        _hang_up(sink)

    def _request(self, data):
        if self.loses_answers_from and self.loses_answers_from in data:
            self.loses_answers = True
        if self.drops_upgrade:
            return re.sub(rb"(?im)^(upgrade: .*|connection: upgrade\r)\n", b"", data)
        return data

    def _answer(self, data):
        return b"" if self.loses_answers else data


def _hang_up(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()
