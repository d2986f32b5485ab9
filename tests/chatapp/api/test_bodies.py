"""A body is refused from its headers, and an accepted one is never held in memory."""

import http.client
import json
from contextlib import closing
from pathlib import Path

import pytest

from chatapp.api.openapi import document
from chatapp.web.bodies import bound_for
from chatapp.web.v1.reference.document import document as v1_document
from tests.support.scripted_engine import DEADLINE

MB = 1 << 20


def begin(app, path, headers, sent=b""):
    """The answer to a POST whose body stops after `sent`."""
    with closing(http.client.HTTPConnection("127.0.0.1", app.port, timeout=DEADLINE)) as server:
        server.request("POST", path, sent, headers)
        answer = server.getresponse()
        body = json.load(answer)
        return answer.status, body.get("error", body)


@pytest.mark.parametrize(
    ("path", "size", "code", "limit"),
    [
        ("/api/session", 8 * MB + 1, "too_long", "A request can be at most 8 MB."),
        ("/admin/invite/", 9 * MB, "too_long", "8 MB"),
        ("/v1/chat/completions", 10**15, "request_too_large", "8 MB"),
        ("/v1/audio/transcriptions", 27 * MB, "request_too_large", "25 MB"),
        ("/v1/files", 202 * MB, "request_too_large", "A file can be at most 200 MB."),
        ("/api/knowledge-bases/any/files?x=1", 202 * MB, "too_long", "200 MB"),
        ("/api/imports", 4098 * MB, "too_long", "An import can be at most 4 GB."),
    ],
)
def test_a_length_past_the_limit_is_refused_before_any_of_the_body(app, path, size, code, limit):
    status, error = begin(app, path, {"Content-Length": size, "Expect": "100-continue"})
    assert (status, error["code"]) == (413, code)
    assert limit in error["message"]


def test_a_body_without_a_length_is_refused_as_it_passes_the_limit(app):
    unfinished = b"%x\r\n%b\r\n" % (MB, bytes(MB)) * 9
    assert begin(app, "/api/session", {"Transfer-Encoding": "chunked"}, unfinished)[0] == 413


@pytest.mark.parametrize("key", [None, "hearth-wrong"])
def test_a_large_upload_from_a_stranger_is_refused_before_it_is_sent(app, key):
    headers = {"Content-Length": 3000 * MB} | ({"Authorization": f"Bearer {key}"} if key else {})
    status, error = begin(app, "/api/imports", headers)
    assert (status, error["code"]) == (401, "unauthenticated")


def test_exactly_the_routes_that_take_a_form_take_a_large_body():
    for prefix, schema in ("", document()), ("/v1", v1_document()):
        for path, operations in schema["paths"].items():
            for method, operation in operations.items():
                takes = operation.get("requestBody", {}).get("content", {})
                is_large = bound_for(method.upper(), prefix + path).size > 8 * MB
                assert is_large == ("multipart/form-data" in takes), (
                    f"{method} {path}: list uploads in chatapp/web/bodies.py and deploy/nginx.conf."
                )


def test_a_large_upload_does_not_pass_through_memory(app, ada, tmp_path):
    """Daphne alone takes several times its size."""
    web = Path("/proc", str(app.child("web").pid))

    def peak():
        return int((web / "status").read_text().partition("VmHWM:")[2].split()[0]) << 10

    with (tmp_path / "zeros").open("w+b") as zeros:
        zeros.truncate(190 * MB)
        (web / "clear_refs").write_text("5")  # the peak starts again from here
        before = peak()
        # The form is parsed, and then the knowledge base is missed.
        answer = ada.post("api/knowledge-bases/none/files", files={"file": zeros})
    assert answer.status_code == 404
    assert peak() - before < 150 * MB
