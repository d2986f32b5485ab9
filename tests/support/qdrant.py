"""In place of a Qdrant server: qdrant-client's in-process stand-in, behind the routes we call."""

import json
import threading
import warnings
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from pydantic_core import to_json
from qdrant_client import QdrantClient, models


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
            return store.query_batch_points(name, [models.QueryRequest(**body)])[0]
    raise NotImplementedError(f"{method} {path}")


@contextmanager
def qdrant_stand_in(port, key):
    store = QdrantClient(":memory:")

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
            if self.headers.get("api-key") != key:
                self.send_error(401)
                return
            result = _answer(store, self.command, self.path, body)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(to_json({"status": "ok", "result": result}, exclude_none=True))

        do_GET = do_PUT = do_POST = respond  # noqa: N815

    with HTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
