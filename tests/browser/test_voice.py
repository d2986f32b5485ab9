"""Chromium, with a sound file as its microphone."""

import os
import re

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.signal import resample_poly

from chatapp.speech.events import VoiceFailure, VoiceLoading
from multimodal.speech.decoding import RATE
from tests.browser.chromium import sign_in_as
from tests.browser.tab import Tab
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


@pytest.fixture(scope="module", autouse=True)
def question(sound_file):
    sound_file.write_bytes(recorded(quiet(1), spoken(QUESTION), quiet(1.5), layout="mono"))


@pytest.fixture
def blank_tab(blank_tab):
    blank_tab.page.add_init_script(EARS)
    blank_tab.voice = blank_tab.page.get_by_role("region", name="Voice")
    return blank_tab


@pytest.fixture
def held_config(whisper_folder):
    """The model cannot load until its config, which is now a pipe, is written."""
    config = whisper_folder / "config.json"
    original = config.readlink()
    config.unlink()
    os.mkfifo(config)
    yield config, original.read_bytes()
    config.unlink()
    config.symlink_to(original)


def test_while_whisper_loads_the_page_says_so_keeps_what_is_said_and_others_are_answered(
    held_config, tab, engine, new_person, name
):
    """It comes first, since the model then stays loaded."""
    config, content = held_config
    with tab.page.expect_websocket(lambda socket: "voice" in socket.url) as opened:
        tab.click("Dictate")
    expect(tab.voice.get_by_role("status")).to_have_text("Loading the speech model")
    for _ in range(6 * RATE // 1024):  # the chunks in which the whole file is played
        opened.value.wait_for_event("framesent")
    tab.click("Done")

    eve = new_person(f"{name}-eve")
    engine.script("Hello, Eve.")
    assert eve.ask(eve.new_chat(), "Hello")["content"] == "Hello, Eve."
    expect(tab.composer).to_have_value("")

    config.write_bytes(content)
    expect(tab.composer).to_have_value(re.compile("capital|France"), timeout=PATIENCE)
    expect(tab.voice).to_be_hidden()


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


def test_a_download_shows_its_progress_and_a_failure_keeps_the_draft(blank_tab):
    sockets = []

    def download(socket):
        sockets.append(socket)
        socket.send(VoiceLoading(downloaded=0.42).model_dump_json())

    blank_tab.page.route_web_socket(re.compile("voice="), download)
    tab = blank_tab.open()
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
