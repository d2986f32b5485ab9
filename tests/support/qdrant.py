"""In place of a Qdrant server: qdrant-client's in-process stand-in, behind the routes we call."""

import json
import threading
import warnings
from http.server import BaseHTTPRequestHandler, HTTPServer

from pydantic_core import to_json
from qdrant_client import QdrantClient, models

from tests.support.engines import free_port


def _answer(store, method, path, body):
    _, _, name, *rest = path.partition("?")[0].split("/")
    match method, "/".join(rest):
        case "GET", "exists":
            return {"exists": store.collection_exists(name)}
        case "PUT", "":
            asked = models.CreateCollection(**body)
            return store.create_collection(name, asked.vectors, asked.sparse_vectors)
        case "PUT", "index":
            with warnings.catch_warnings(action="ignore"):  # that it keeps no such index
                return store.create_payload_index(name, body["field_name"], body["field_schema"])
        case "PUT", "points":
            return store.upsert(name, models.PointsList(**body).points)
        case "POST", "points/delete":
            return store.delete(name, models.FilterSelector(**body))
        case "POST", "points/count":
            return store.count(name)
        case "POST", "points/query":
            with warnings.catch_warnings(action="ignore"):  # that its search is exact
                return store.query_batch_points(name, [models.QueryRequest(**body)])[0]
    raise NotImplementedError(f"{method} {path}")


class Qdrant:
    def __init__(self, port=None, key=None):
        self.port, self.key = port or free_port(), key
        self.url = f"http://127.0.0.1:{self.port}"
        self.wipe()

    def wipe(self):
        """As when its volume is lost."""
        self.store = QdrantClient(":memory:")

    def start(self):
        self._server = HTTPServer(("127.0.0.1", self.port), _Handler)
        self._server.qdrant = self
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def kill(self):
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        qdrant = self.server.qdrant
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if self.headers.get("api-key") != qdrant.key:
            self.send_error(401)
            return
        try:
            result = _answer(qdrant.store, self.command, self.path, body)
        except ValueError as error:  # there is no such collection
            self.send_error(404, explain=str(error))
            return
        self.send_response(200)
        self.end_headers()
        self.wfile.write(to_json({"status": "ok", "result": result}, exclude_none=True))

    do_GET = do_PUT = do_POST = respond  # noqa: N815

    def log_message(self, *_):
        """Silent."""
