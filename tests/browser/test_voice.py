"""Chromium, with a sound file as its microphone."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from playwright.sync_api import expect
from scipy.signal import resample_poly

from chatapp.speech.events import VoiceFailure, VoiceLoading
from multimodal.speech.decoding import RATE
from tests.browser.chromium import QUIET, microphone_flags, program, sign_in_as
from tests.browser.tab import Tab
from tests.support.app import App
from tests.support.scripted_engine import Gate, Reply
from tests.support.speech import QUESTION, quiet, recorded, spoken, words

PATIENCE = 120_000  # milliseconds, since a model may have to load

# Keeps what is played. The file plays once for each opening of the microphone, so to be heard
# again the app is given a stream into which a second opening is mixed.
EARS = """
window.played = [];
const start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (when) {
  played.push(this);
  this.addEventListener("ended", () => (this.hasEnded = true));
  start.call(this, when);
};
let file;
const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
navigator.mediaDevices.getUserMedia = async (wanted) => {
  const mixer = new AudioContext({ latencyHint: 0.2 });
  const mixed = mixer.createMediaStreamDestination();
  window.sayItAgain = async () => {
    file?.getTracks()[0].stop();
    file = await open(wanted);
    mixer.createMediaStreamSource(file).connect(mixed);
  };
  await sayItAgain();
  [window.microphone] = mixed.stream.getTracks();
  return mixed.stream;
};
"""


@pytest.fixture(scope="module")
def sound_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("microphone") / "question.wav"
    path.write_bytes(recorded(quiet(1), spoken(QUESTION), quiet(1.5), layout="mono"))
    return path


@pytest.fixture(scope="module")
def browser(browser, sound_file):
    plain_http = ["--host-resolver-rules=MAP hearth.test 127.0.0.1", "--no-proxy-server"]
    flags = [*QUIET, *microphone_flags(sound_file), *plain_http]
    with browser.browser_type.launch(executable_path=program(), args=flags) as hearing:
        yield hearing


@pytest.fixture
def tab(app, person, visit):
    tab = visit(app.url, person)
    tab.page.add_init_script(EARS)
    tab.voice = tab.page.get_by_role("region", name="Voice")
    return tab.open()


def test_dictation_adds_to_the_draft_and_cancelling_takes_it_back(tab):
    def dictate():
        tab.click("Dictate")
        expect(tab.composer).to_have_value(
            re.compile("^Quick: .*(capital|France)"), timeout=PATIENCE
        )

    tab.composer.fill("Quick:")
    dictate()
    tab.click("Cancel dictation")
    expect(tab.composer).to_have_value("Quick:")
    dictate()
    tab.click("Done")
    expect(tab.voice).to_be_hidden()
    expect(tab.composer).to_be_focused()
    assert words(tab.composer.input_value()) & {"capital", "france"}
    assert tab.page.evaluate("microphone.readyState") == "ended"


def test_while_whisper_loads_the_page_says_so_keeps_what_is_said_and_others_are_answered(
    tmp_path, engine, visit
):
    config, weights = (
        Path(hf_hub_download("openai/whisper-base", name, local_files_only=True))
        for name in ("config.json", "model.safetensors")
    )
    (tmp_path / weights.name).symlink_to(weights)
    os.mkfifo(tmp_path / config.name)  # The model cannot load until this is written.
    with App(tmp_path / "app", engine_url=engine.url, whisper_model=tmp_path) as app:
        ada, eve = app.create_person("ada"), app.create_person("eve")
        tab = visit(app.url, ada).open()
        with tab.page.expect_websocket(lambda socket: "voice" in socket.url) as opened:
            tab.click("Dictate")
        voice = tab.page.get_by_role("region", name="Voice")
        expect(voice.get_by_role("status")).to_have_text("Loading the speech model")
        for _ in range(6 * RATE // 1024):  # the chunks in which the whole file is played
            opened.value.wait_for_event("framesent")
        tab.click("Done")

        engine.script("Hello, Eve.")
        assert eve.ask(eve.new_chat(), "Hello")["content"] == "Hello, Eve."
        expect(tab.composer).to_have_value("")

        (tmp_path / config.name).write_bytes(config.read_bytes())
        expect(tab.composer).to_have_value(re.compile("capital|France"), timeout=PATIENCE)
        expect(voice).to_be_hidden()


def test_a_download_shows_its_progress_and_a_failure_keeps_the_draft(tab):
    sockets = []

    def download(socket):
        sockets.append(socket)
        socket.send(VoiceLoading(downloaded=0.42).model_dump_json())

    tab.page.route_web_socket(re.compile("voice="), download)
    tab.open()
    tab.composer.fill("Half a thought")
    tab.click("Dictate")
    expect(tab.voice).to_contain_text("Downloading the speech model: 42%")
    expect(tab.voice.get_by_role("progressbar")).to_have_attribute("value", "0.42")
    sockets[0].send(VoiceFailure(message="The disk is full.").model_dump_json())
    expect(tab.page.get_by_role("alert")).to_contain_text("The disk is full.")
    expect(tab.composer).to_have_value("Half a thought")


def test_hands_free_speaks_a_reply_as_it_is_written_and_stops_when_interrupted(tab, engine):
    engine.script(Reply("Once there was a very long story. " * 20, Gate()), "It is Paris.")
    tab.click("Talk hands-free")
    expect(tab.questions).to_have_count(1, timeout=PATIENCE)
    expect(tab.voice).to_contain_text("Speaking", timeout=PATIENCE)
    expect(tab.reply).to_have_attribute("data-status", "streaming")

    tab.page.evaluate("sayItAgain()")
    expect(tab.questions).to_have_count(2, timeout=PATIENCE)
    expect(tab.page.locator(".reply").first).to_have_attribute("data-status", "stopped")
    expect(tab.reply).to_contain_text("It is Paris.")
    tab.page.wait_for_function("() => played.every((piece) => piece.hasEnded)")
    expect(tab.voice).to_contain_text("Listening")
    tab.click("End")
    assert tab.page.evaluate("microphone.readyState") == "ended"


def test_what_is_read_aloud_is_the_prose(tab, app, engine):
    engine.script("```\nbanana\n```\n\nThe **weather** is very nice today.")
    tab.ask("Hello")
    tab.click("Read aloud")
    tab.page.wait_for_function("() => played.length", timeout=PATIENCE)
    expect(tab.voice).to_be_hidden()
    samples = tab.page.evaluate("played.flatMap(({ buffer }) => [...buffer.getChannelData(0)])")
    sound = recorded(np.float32(resample_poly(samples, 2, 3)))
    answer = app.admin.post("v1/audio/transcriptions", files={"file": sound}, timeout=180)
    assert "weather" in words(answer.text)
    assert "banana" not in words(answer.text)


def test_replies_can_be_read_aloud_unasked(tab, engine):
    tab.settings("General")
    tab.page.get_by_role("switch", name="Read replies aloud").click()
    tab.close_dialog()
    engine.script(Reply("Good morning. And", Gate()))
    tab.send("Hello")
    expect(tab.voice).to_contain_text("Reading aloud", timeout=PATIENCE)
    tab.click("Stop")
    expect(tab.voice).to_be_hidden()


def test_over_plain_http_it_says_why_it_is_off_and_keeps_the_draft(app, browser, person):
    with browser.new_context() as context:
        for cookie in person.cookies.jar:
            cookie.domain = "hearth.test"
        sign_in_as(context, person)
        tab = Tab(context.new_page(), app.url.replace("127.0.0.1", "hearth.test")).open()
        tab.composer.fill("Half a thought")
        tab.click("Dictate")
        expect(tab.page.get_by_role("alert")).to_contain_text("only over HTTPS")
        expect(tab.composer).to_have_value("Half a thought")
