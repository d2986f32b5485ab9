import re

import pytest

from chatapp.web.api import complaints
from chatapp.web.api.root import api
from tests.chatapp.browsers import root  # noqa: F401

ID = "00000000-0000-0000-0000-000000000000"
CHAT = f"conversations/{ID}"


@pytest.mark.parametrize(
    ("method", "path", "body", "message"),
    [
        ("patch", CHAT, {"title": "x" * 201}, "The title can have at most 200 characters."),
        ("patch", CHAT, {"settings": {"top_p": 0}}, "The top-p value must be more than 0."),
        ("patch", CHAT, {"pinned": "very"}, "The choice to pin must be true or false."),
        ("post", "projects", {"name": " "}, "The name must not be empty."),
        ("post", "projects", "{", "The request is not valid JSON."),
        ("post", "files", {}, "The file is missing."),
        ("put", f"messages/{ID}/feedback", {"rating": 1}, "The rating must be 'up' or 'down'."),
        ("get", "conversations?limit=x", None, "The size of a page must be a whole number."),
        ("get", f"search?q={'x' * 501}", None, "The search can have at most 500 characters."),
        (
            "post",
            f"{CHAT}/messages",
            {"content": "x", "file_ids": ["a"] * 21, "vector_store_ids": [1, 2]},
            (
                "The list of files can have at most 20 entries. "
                "An entry in the list of knowledge bases must be text."
            ),
        ),
    ],
)
@pytest.mark.django_db(transaction=True)  # sending reads on other threads
def test_a_refusal_is_a_sentence(root, method, path, body, message):  # noqa: F811
    answer = getattr(root, method)(f"/api/{path}", body, content_type="application/json")
    assert (answer.status_code, answer.json()) == (400, {"code": "invalid", "message": message})


@pytest.mark.parametrize(
    ("method", "path", "body", "fields"),
    [
        ("patch", CHAT, {"settings": {"top_p": 0}}, "settings.top_p"),
        ("post", f"{CHAT}/messages", {"file_ids": ["a", 1]}, "content, file_ids.1"),
        ("post", f"{CHAT}/messages", [], "body"),
        ("post", "files", {}, "file"),
        ("get", "conversations?limit=x", None, "limit"),
    ],
)
@pytest.mark.django_db(transaction=True)  # sending reads on other threads
def test_a_program_is_told_the_exact_fields(root, method, path, body, fields):  # noqa: F811
    answer = getattr(root, method)(f"/api/{path}", body, content_type="application/json")
    assert answer["X-Invalid-Fields"] == fields


def test_whatever_pydantic_objects_to_in_any_route_is_said_without_its_terms():
    wrong = [None, -1, 1e99, 0.5, "", "x" * 30_000, [[]], ["x"] * 2000, {"model": {}}]
    said = set()
    for route in api.urls[0]:
        view = getattr(route.callback, "__closure__", None) or ()
        for operation in (
            o for cell in view for o in getattr(cell.cell_contents, "operations", ())
        ):
            for model in operation.models:
                for name, field in model.model_fields.items():
                    inner = getattr(field.annotation, "model_fields", {})
                    for value in wrong:
                        said |= refusals(model, {name: dict.fromkeys(inner, value) or value})
    assert {"The title must be text.", "The password must be text."} < said
    assert [each for each in said if re.search(r"_|should|Input|\[|\w: ", each)] == []


def refusals(model, given):
    try:
        model.model_validate(given)
    except ValueError as error:
        return {str(complaints.refusal_for([problem])) for problem in error.errors()}
    return set()
