"""Images in chats and on /v1, with real OCR. The engine is scripted, so its prompts can be read."""

import base64
import io
from uuid import uuid4

import pytest
from PIL import Image

from tests.support.pictures import asking, claiming, disc, photo, saved
from tests.support.scripted_engine import wait_until

TICKET = photo(disc(size=(640, 480), words="Gate 47 Lisbon"))


def upload(person, data, name="photo.jpg"):
    return person.post("api/files", files={"file": (name, data)})


def attach(person, data):
    file_id = upload(person, data).json()["id"]

    def is_read():
        return person.call("GET", f"files/{file_id}")["status"] in ("ready", "failed")

    wait_until(is_read, "the image to be read", timeout=180, pause=0.1)
    return file_id


def pixels_in(body):
    contents = [m["content"] for m in body["messages"] if isinstance(m["content"], list)]
    urls = [p["image_url"]["url"] for parts in contents for p in parts if p["type"] == "image_url"]
    return [base64.b64decode(url.partition(",")[2]) for url in urls]


def assert_upright_and_bare(data):
    image = Image.open(io.BytesIO(data))
    assert (image.size, dict(image.getexif())) == ((640, 480), {})


def complete(person, *messages):
    return person.post("v1/chat/completions", json={"messages": messages}, timeout=180)


def test_words_stand_in_once_and_pixels_follow_the_model(app, ada, eve, chat, scripted):
    file_id = attach(ada, TICKET)
    assert_upright_and_bare(ada.get(f"api/files/{file_id}/content").content)
    assert app.files_with("Pocket camera") == []
    assert eve.get(f"api/files/{file_id}/content").status_code == 404

    ada.ask(chat, "Which gate?", file_ids=[file_id])
    ada.ask(chat, "And where to?")
    first, second = scripted.turns
    assert second["messages"][: len(first["messages"])] == first["messages"]
    assert str(second["messages"]).count("Lisbon") == 1
    assert pixels_in(second) == []
    assert second["cache_spill"] is False

    scripted.reads_images = True
    ada.ask(chat, "Look again.")
    (shown,) = pixels_in(scripted.turns[-1])
    assert_upright_and_bare(shown)
    assert "Lisbon" not in str(scripted.turns[-1])

    ada.call("DELETE", f"files/{file_id}")
    ada.ask(chat, "And now?")
    assert pixels_in(scripted.turns[-1]) == []


def test_images_are_budgeted_at_what_the_model_counts_for_them(ada, chat, scripted):
    scripted.reads_images = True
    files = [attach(ada, saved(Image.new("RGB", (90, 90), hue))) for hue in ("red", "tan", "blue")]

    refused = ada.ask(chat, "Compare them.", file_ids=files)
    assert "These images do not fit" in refused["error"]
    other = ada.new_chat()
    assert ada.ask(other, "Compare them.", file_ids=files[:2])["status"] == "complete"
    assert len(pixels_in(scripted.turns[-1])) == 2


def test_a_temporary_chat_shows_its_image_and_spills_nothing(ada, scripted):
    scripted.reads_images, reply = True, str(uuid4())
    asked = {"messages": [{"role": "user", "content": "Gate?"}], "file_ids": [attach(ada, TICKET)]}
    with ada.socket() as tab:
        tab.send("temporary", id=reply, **asked)
        assert tab.ended(reply)["status"] == "complete"
    assert_upright_and_bare(*pixels_in(scripted.turns[0]))
    assert scripted.turns[0]["cache_spill"] is False


@pytest.mark.parametrize(
    "data",
    [saved(Image.new("RGB", (90, 90))), photo(disc("green", (640, 480)))],
    ids=["blank", "a shape that OCR reads as a bullet"],
)
def test_a_model_that_would_get_nothing_of_an_image_is_not_asked(ada, chat, scripted, data):
    reply = ada.ask(chat, "What is it?", file_ids=[attach(ada, data)])
    assert (reply["status"], scripted.turns) == ("failed", [])
    assert "reads only text" in reply["error"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [(claiming(9000, 9000), "64 megapixels"), (TICKET[:-3000], "cut short")],
    ids=["large", "damaged"],
)
def test_a_bad_image_is_refused_with_its_cause(console, data, cause):
    ada = console.member()
    for response in (upload(ada, data), complete(ada, asking("?", data))):
        assert response.status_code == 400
        assert cause in response.text


def test_the_api_sends_words_or_clean_pixels_and_fetches_nothing(console, scripted):
    ada = console.member()
    assert complete(ada, asking("Which gate?", TICKET)).is_success
    assert "Lisbon" in str(scripted.turns[-1])
    assert pixels_in(scripted.turns[-1]) == []

    scripted.reads_images = True
    assert complete(ada, asking("Which gate?", TICKET)).is_success
    assert_upright_and_bare(*pixels_in(scripted.turns[-1]))
    assert "Lisbon" not in str(scripted.turns[-1])

    linked = asking("?", TICKET)
    linked["content"][0]["image_url"]["url"] = f"{scripted.url}/cat.png"
    error = complete(ada, linked).json()["error"]
    assert error["param"] == "messages[0].content[0].image_url"
    assert "not fetched" in error["message"]


def test_an_image_whose_words_are_blocked_reaches_no_model(console, scripted):
    person = console.member(lists={"block": "lisbon"})
    chat, scripted.reads_images = person.new_chat(), True

    reply = person.ask(chat, "Which gate?", file_ids=[attach(person, TICKET)])
    assert (reply["status"], scripted.turns) == ("blocked", [])
    assert "photo.jpg" in reply["moderation"]["reason"]
    assert reply["moderation"]["case_id"]

    assert person.ask(chat, "Never mind.")["status"] == "complete"
    assert pixels_in(scripted.turns[0]) == []
    assert "Lisbon" not in str(scripted.requests)
    refusal = complete(person, asking("Which gate?", TICKET)).json()["error"]
    assert refusal["code"] == "content_policy_violation"


def test_an_image_whose_words_are_redacted_goes_as_words(console, scripted):
    person = console.member(lists={"redact": "lisbon"})
    scripted.reads_images, scripted.background = True, "A red disc."

    person.ask(person.new_chat(), "Which gate?", file_ids=[attach(person, TICKET)])
    complete(person, asking("Which gate?", TICKET))

    assert [pixels_in(turn) for turn in scripted.turns] == [[], []]
    for prompt in map(str, scripted.turns):
        assert ("A red disc." in prompt, "Gate" in prompt, "Lisbon" in prompt) == (
            True,
            True,
            False,
        )
