"""Real Whisper and real Piper in a running installation. What it says, it is given to hear."""

import base64
import json
from contextlib import contextmanager
from uuid import uuid4

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from chatapp.speech import runtime
from tests.chatapp.knowledge import library
from tests.chatapp.policies.people import HARMFUL
from tests.chatapp.policies.test_replies import THREAT
from tests.support.engines import official_client
from tests.support.scripted_engine import wait_until
from tests.support.speech import (
    QUESTION,
    VOICE,
    fan,
    pcm,
    quiet,
    recorded,
    spoken,
    with_two_tracks,
    words,
)

WEATHER = "The weather is very nice today."
MARKED_UP = """<think>
The elephant wonders.
</think>

## Good morning

```python
print("banana")
```

The **weather** is very nice [today](https://example.com/umbrella).
"""
PATIENCE = 180  # seconds, since a model may have to load


@pytest.fixture
def program(console):
    return console.member()


@pytest.fixture
def client(app, program):
    with official_client(app.origin, program.key) as connected:
        yield connected.audio


def transcribe(person, data, **fields):
    files = {"file": ("sound.webm", data)}
    return person.post("v1/audio/transcriptions", files=files, data=fields, timeout=PATIENCE)


def speak(person, text, **fields):
    return person.post("v1/audio/speech", json={"input": text} | fields, timeout=PATIENCE)


def colleague(app, console, program):
    """Someone in the program's group, who has a session as the page does."""
    person = app.create_person(name := uuid4().hex)
    group = f"Group.objects.get(name={program.name!r})"
    console.run(f"User.objects.get(username={name!r}).groups.add({group})")
    return person


@contextmanager
def line(person, purpose, **headers):
    request = person.build_request("GET", f"ws?voice={purpose}")
    kept = {k: v for k, v in request.headers.items() if k in ("authorization", "cookie")}
    url = str(request.url.copy_with(scheme="ws"))
    with connect(url, additional_headers=kept | headers, proxy=None, max_size=None) as socket:
        yield Line(socket)


class Line:
    def __init__(self, socket):
        self.socket, self.sounds = socket, []

    def send(self, kind, **fields):
        self.socket.send(json.dumps({"type": kind} | fields))

    def play(self, *parts):
        self.socket.send(pcm(*parts))

    def next(self, kind, **fields):
        while True:
            data = self.socket.recv(PATIENCE)
            self.sounds += [data] * isinstance(data, bytes)
            event = json.loads(data) if isinstance(data, str) else {"type": "sound"}
            if event.items() >= ({"type": kind} | fields).items():
                return event
            assert event["type"] != "error", event


def test_the_default_voice_is_the_one_that_is_heard_here():
    assert [speaker.name for speaker in runtime.speakers()] == [VOICE]


def test_only_the_prose_is_spoken(client):
    sound = client.speech.create(model="tts-1", voice="alloy", input=MARKED_UP)
    assert sound.response.headers["content-type"] == "audio/mpeg"
    heard = client.transcriptions.create(model="whisper-1", file=("a.mp3", sound.content)).text
    assert words(heard) >= {"morning", "weather", "nice"}
    assert not words(heard) & {"elephant", "banana", "print", "hash", "asterisk", "umbrella"}


def test_mp4_named_webm_is_transcribed_with_its_language_and_times(client):
    data = recorded(quiet(40), spoken(QUESTION), quiet(1), container="mp4", codec="aac", rate=16000)
    heard = client.transcriptions.create(
        model="default",
        file=("clip.webm", data, "audio/webm"),
        response_format="verbose_json",
        timestamp_granularities=["word", "segment"],
    )
    assert words(heard.text) >= {"capital", "france"}
    assert heard.language == "english"
    assert 39 < heard.segments[0].start <= heard.words[1].start < heard.words[-1].end < 44


def test_subtitles(program):
    cues = transcribe(program, recorded(quiet(2), spoken(WEATHER)), response_format="srt").text
    assert cues.startswith("1\n00:00:01,")
    assert "weather" in words(cues)


def test_both_routes_stream_events(program, client):
    body = speak(program, WEATHER, stream_format="sse", response_format="opus").text
    *deltas, done = [json.loads(row[6:]) for row in body.splitlines() if row.startswith("data: {")]
    assert done["type"] == "speech.audio.done"
    sound = b"".join(base64.b64decode(delta["audio"]) for delta in deltas)
    delta, done = client.transcriptions.create(model="default", file=sound, stream=True)
    assert delta.delta == done.text
    assert "weather" in words(done.text)


@pytest.mark.parametrize("sound", [quiet(5), fan(5)], ids=["silence", "fan"])
def test_without_speech_the_transcript_is_empty(program, sound):
    assert transcribe(program, recorded(sound)).json()["text"] == ""


def test_a_control_token_in_the_prompt_and_a_tiny_temperature_do_not_end_the_model(program):
    heard = transcribe(program, recorded(spoken(WEATHER)), prompt="<|en|>", temperature="1e-44")
    assert heard.status_code == 200, heard.text


def test_bad_input_is_refused_with_its_cause(program):
    sound = recorded(quiet(1))
    for answer, status, cause in [
        (transcribe(program, b"Just some text"), 400, "not a recording"),
        (transcribe(program, b""), 400, "empty"),
        (transcribe(program, bytes(26 << 20)), 413, "25 MB"),
        (transcribe(program, sound, language="klingon"), 400, "language"),
        (transcribe(program, sound, temperature="warm"), 400, "temperature"),
        (program.post("v1/audio/transcriptions", json={}), 400, "multipart"),
        (speak(program, "a" * 4097), 400, "4096"),
        (speak(program, "```\ncode\n```"), 400, "no words"),
        (speak(program, "Hi", response_format="midi"), 400, "response_format"),
        (speak(program, "Hi", speed=9), 400, "speed"),
    ]:
        assert (answer.status_code, cause in answer.text) == (status, True), answer.text


def test_limits_moderation_and_accounting_apply(console):
    person = console.member(requests_per_minute=50, lists={"redact": "weather"})
    blocked = speak(person, HARMFUL)
    assert blocked.json()["error"]["code"] == "content_policy_violation"
    heard = transcribe(person, recorded(spoken(WEATHER)), response_format="verbose_json")
    assert "nice" in words(heard.text)
    assert "weather" not in words(heard.text)
    assert heard.headers["x-ratelimit-limit-requests"] == "50"
    events = wait_until(lambda: len(found := console.events(person)) == 2 and found)
    kinds = [(event["kind"], event["outcome"]) for event in events]
    assert kinds == [("speech", "blocked"), ("transcript", "complete")]


def test_a_policy_switches_all_of_it_off(app, console):
    program = console.member(policy={"voice": False})
    assert speak(program, "Hi").status_code == 403
    assert transcribe(program, recorded(quiet(1))).status_code == 403
    with line(colleague(app, console, program), "dictate") as dictation:
        assert "switched voice off" in dictation.next("error")["message"]


@pytest.mark.parametrize("use", ["dictate", "read", "upload"])
def test_voice_in_the_page_uses_up_the_days_tokens(app, console, use):
    person = colleague(app, console, console.member(tokens_per_day=3))
    if use == "upload":
        memo = library.send(person, "memo.wav", recorded(spoken(WEATHER))).json()["id"]
        assert library.settled(person, memo)["status"] == "ready"
    else:
        with line(person, use) as voice:
            voice.play(spoken(WEATHER)) if use == "dictate" else voice.send("text", text=WEATHER)
            voice.send("end")
            voice.next("done")
    with line(person, "converse") as talk:
        assert "3 tokens for today" in talk.next("error")["message"]


def test_an_uploaded_recording_is_transcribed_by_a_job_and_reaches_the_model(ada, scripted, chat):
    parts = (spoken(WEATHER), quiet(65), spoken(QUESTION))
    sound = recorded(*parts, container="mp4", codec="aac", rate=16_000, layout="mono")
    memo = library.upload(ada, "memo.webm", sound)
    _, prompt = library.answered(ada, scripted, chat, "What did I say?", "This.", file_ids=[memo])
    assert words(prompt[-1]["content"]) >= {"weather", "france"}
    assert "[1:0" in prompt[-1]["content"]


@pytest.mark.parametrize(
    ("sound", "cause"),
    [(recorded(fan(5)), "No speech"), (b"OggS\0" + bytes(99), "damaged")],
    ids=["fan", "damaged"],
)
def test_an_uploaded_recording_without_words_fails_with_the_cause(ada, sound, cause):
    file = library.settled(ada, library.send(ada, "memo.ogg", sound).json()["id"])
    assert (file["kind"], file["status"]) == ("recording", "failed")
    assert cause in file["error"]


def test_an_uploaded_recording_says_what_of_it_was_left_out(ada):
    whole = recorded(spoken(WEATHER), fan(5), container="webm", codec="libopus")
    sounds = {"Damaged": whole[: len(whole) * 3 // 4], "2 sound": with_two_tracks(spoken(WEATHER))}
    for gap, sound in sounds.items():
        file = library.settled(ada, library.send(ada, "memo.webm", sound).json()["id"])
        assert file["status"] == "ready"
        assert gap in file["details"]["left_out"]


def test_the_sockets_are_for_our_page_and_end_with_its_session(app, program):
    person = app.create_person(uuid4().hex)
    with pytest.raises(InvalidStatus), line(person, "read", origin="http://127.0.0.1:1"):
        pass
    with line(program, "read") as reading:
        assert "/v1/audio" in reading.next("error")["message"]
    with line(person, "read") as reading:
        reading.next("ready")
        person.call("DELETE", "session")
        assert "signed out" in reading.next("error")["message"]


def test_dictation_shows_text_before_the_person_has_finished(ada):
    with line(ada, "dictate") as dictation:
        dictation.play(quiet(0.5), spoken(WEATHER))
        assert "weather" in words(dictation.next("heard", final=False)["text"])
        dictation.play(spoken(QUESTION))
        dictation.send("end")
        assert words(dictation.next("heard", final=True)["text"]) >= {"weather", "france"}
        dictation.next("done")


def test_hands_free_each_utterance_ends_by_itself(ada):
    with line(ada, "converse") as talk:
        talk.play(fan(3), spoken(QUESTION), quiet(1.5))
        talk.next("speech")
        assert "france" in words(talk.next("heard", final=True)["text"])
        talk.play(spoken(WEATHER), quiet(1.5))
        second = words(talk.next("heard", final=True)["text"])
        assert "weather" in second
        assert "france" not in second


def test_a_sentence_is_heard_while_the_reply_is_written_but_only_if_it_passes(ada):
    with line(ada, "read") as reading:
        reading.send("text", text="Good morning. I wi")
        reading.next("sound")
        reading.send("text", text=THREAT.removeprefix("I wi"))
        assert "policy" in reading.next("error")["message"]
    assert len(reading.sounds) == 1
