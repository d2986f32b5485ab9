"""A hands-free conversation in Chromium, whose microphone is a file of spoken questions."""

from pathlib import Path

from tests.browser.chromium import chromium, microphone_flags, sign_in_as
from tests.support.app import App
from tests.support.speech import quiet, recorded, spoken

QUESTIONS = (
    "What is the capital of France?",
    "Why is the sky blue?",
    "How do I boil an egg?",
    "Who wrote Romeo and Juliet?",
    "What do bees eat?",
    "Tell me about the moon.",
)
GAP_SECONDS = 6  # A longer answer is interrupted by the next question.

# By the page's clock: the last loud chunk that left the microphone, the moment that the page had
# a reply's first sentence, and the start of its sound at the speakers.
WATCH = r"""
window.turns = [];
let spoke, turn;
const send = WebSocket.prototype.send;
WebSocket.prototype.send = function (data) {
  if (data instanceof ArrayBuffer) {
    if (new Int16Array(data).some((sample) => Math.abs(sample) > 2000)) spoke = performance.now();
  } else if (this.url.includes("voice=read")) {
    turn = this.turn ??= { spoke, text: "" };
    const { text = "\n" } = JSON.parse(data);
    turn.text += text;
    if (/[.!?]\s|\n/.test(turn.text)) turn.sentence ??= performance.now();
  }
  send.call(this, data);
};
const start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (when) {
  const wait = when - this.context.currentTime + this.context.outputLatency;
  if (!turn.sound) turns.push(Object.assign(turn, { sound: performance.now() + 1000 * wait }));
  start.call(this, when);
};
"""


def measure(app: App, folder: Path) -> dict[str, list[float]]:
    """With the models loaded."""
    wav = folder / "questions.wav"
    parts = [part for question in QUESTIONS for part in (spoken(question), quiet(GAP_SECONDS))]
    wav.write_bytes(recorded(quiet(1), *parts, layout="mono"))
    app.admin.post("v1/audio/speech", json={"input": "Ready."}, timeout=600).raise_for_status()
    person = app.create_person("bench")
    with chromium(*microphone_flags(wav)) as browser, browser.new_context() as context:
        sign_in_as(context, person)
        page = context.new_page()
        page.add_init_script(WATCH)
        page.goto(app.url)
        page.get_by_role("button", name="Talk hands-free").click()
        page.wait_for_timeout(len(QUESTIONS) * (GAP_SECONDS + 2) * 1000)
        turns = page.evaluate("turns")
        asked = page.locator(".message.user .bubble p").all_inner_texts()
    print(f"  {len(turns)} of {len(QUESTIONS)} answers sounded. Heard: {' '.join(asked)}")
    return {
        "From the first sentence to the first sound": _spans(turns, "sentence"),
        "From the end of the question to the first sound": _spans(turns, "spoke"),
    }


def _spans(turns: list[dict[str, float]], since: str) -> list[float]:
    return [(turn["sound"] - turn[since]) / 1000 for turn in turns]
