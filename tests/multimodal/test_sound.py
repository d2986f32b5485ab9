import io
import wave

import numpy as np
import psutil
import pytest

from multimodal.speech.decoding import RATE, Recording, recording_type
from multimodal.speech.encoding import AudioEncoder, Waveform
from multimodal.speech.errors import AudioError, AudioTooLongError, SpeechModelError
from multimodal.speech.model_process import Priority
from multimodal.speech.phrases import PhraseDetector
from multimodal.speech.synthesizer import Synthesizer
from multimodal.speech.transcriber import Transcriber, phrases_of
from tests.support.scripted_engine import wait_until
from tests.support.speech import QUESTION, VOICE, decoded, fan, pcm, quiet, recorded, spoken

TONE = (0.4 * np.sin(2 * np.pi * 440 * np.arange(2 * RATE) / RATE)).astype(np.float32)
AS_RECORDED = {
    "Chrome": {"container": "webm", "codec": "libopus", "live": "1"},
    "Safari": {"container": "mp4", "codec": "aac", "movflags": "frag_keyframe+empty_moov"},
    "a voice memo": {"container": "ipod", "codec": "aac", "rate": 44_100},
    "Firefox": {"container": "ogg", "codec": "libopus"},
    "a telephone": {"codec": "pcm_mulaw", "rate": 8000, "layout": "mono"},
    "a studio": {"codec": "pcm_s24le", "rate": 96_000},
    "MP3": {"container": "mp3", "codec": "libmp3lame"},
    "FLAC": {"container": "flac", "codec": "flac"},
}


def pitch(samples):
    return np.abs(np.fft.rfft(samples)).argmax() * RATE / len(samples)


@pytest.mark.parametrize("maker", AS_RECORDED)
def test_recordings_are_known_by_their_content(maker, tmp_path):
    path = tmp_path / "notes.txt"
    path.write_bytes(recorded(TONE, **AS_RECORDED[maker]))
    samples = decoded(path.read_bytes())
    assert len(samples) / RATE == pytest.approx(2, abs=0.15)
    assert pitch(samples) == pytest.approx(440, abs=2)
    assert recording_type(path).startswith("audio/")


@pytest.mark.parametrize("content", [b"", b"ID3 tags, explained", "Hello".encode("utf-16") * 999])
def test_other_files_are_not_taken_for_recordings(content, tmp_path):
    (path := tmp_path / "song.mp3").write_bytes(content)
    assert recording_type(path) is None


def with_channels(*channels):
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((len(channels), 2, RATE, 0, "NONE", ""))
        sound.writeframes(pcm(np.stack(channels, axis=1).ravel()))
    return file.getvalue()


@pytest.mark.parametrize(
    "gains",
    [(1, -1), (-0.9, 1), (0, 1), (1, 1), (0, 0, 0, 1, 0, 0), (1, -1) * 4, (0,) * 15 + (1,)],
    ids=str,
)
def test_inverted_and_unused_channels_take_nothing_from_the_sound(gains):
    samples = decoded(with_channels(*(gain * TONE for gain in gains)))
    assert min(np.abs(samples - sign * TONE).max() for sign in (1, -1)) < 0.01


def test_each_channels_own_sound_is_kept_even_if_the_wiring_changes():
    other = (0.3 * np.sin(2 * np.pi * 700 * np.arange(len(TONE)) / RATE)).astype(np.float32)
    samples = decoded(with_channels(np.r_[TONE, TONE, TONE], np.r_[other, TONE, -TONE]))
    strengths = np.abs(np.fft.rfft(samples[:RATE])) * 2 / RATE
    assert min(strengths[440], strengths[700]) > 0.2
    assert samples[-RATE:].std() == pytest.approx(TONE.std(), rel=0.25)


def test_a_recording_that_was_cut_off_keeps_its_beginning():
    data = recorded(TONE, **AS_RECORDED["Chrome"])
    assert len(decoded(data[: len(data) * 3 // 4])) > RATE


@pytest.mark.parametrize("maker", AS_RECORDED)
def test_a_whole_recording_is_not_called_damaged(maker):
    recording = Recording(io.BytesIO(recorded(TONE, **AS_RECORDED[maker])), 60)
    list(recording.samples())
    assert (recording.is_damaged, recording.tracks) == (False, 1)


@pytest.mark.parametrize("rate", [1, 2**30])
def test_a_header_with_an_absurd_rate_is_refused_before_resampling(rate):
    data = recorded(TONE[:20])
    with pytest.raises(AudioError, match="damaged"):
        decoded(data[:24] + rate.to_bytes(4, "little") + data[28:])


def test_a_playlist_does_not_open_the_files_that_it_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "private.wav").write_bytes(recorded(TONE))
    with pytest.raises(AudioError, match="not a recording"):
        decoded(b"ffconcat version 1.0\nfile private.wav\n")


@pytest.mark.parametrize("maker", ["Chrome", "FLAC"])
def test_the_length_is_limited_whether_or_not_the_header_gives_it(maker):
    with pytest.raises(AudioTooLongError):
        decoded(recorded(TONE, **AS_RECORDED[maker]), longest=1)


@pytest.mark.parametrize(
    ("name", "speed"), [("mp3", 1), ("opus", 0.25), ("aac", 4), ("flac", 1), ("wav", 1.5)]
)
def test_speed_changes_the_length_and_not_the_pitch(name, speed):
    encoder, sound = AudioEncoder(name, speed), Waveform((TONE * 32767).astype(np.int16), RATE)
    samples = decoded(encoder.add(sound) + encoder.add(sound) + encoder.finish())
    assert len(samples) / RATE == pytest.approx(4 / speed, rel=0.03, abs=0.15)
    assert pitch(samples) == pytest.approx(440, abs=5)


def test_a_sound_too_short_to_be_sped_up_is_left_out():
    assert AudioEncoder("pcm", speed=4).add(Waveform(np.zeros(RATE // 20, np.int16), RATE)) == b""


def test_phrases_are_the_speech_between_pauses_and_known_before_they_end():
    said, phrases = spoken(QUESTION), PhraseDetector(pause=0.9)
    assert phrases.feed(np.concatenate([fan(5), quiet(1), said, quiet(0.5)])) == []
    assert phrases.is_paused
    foreseen = phrases.current
    (phrase,) = phrases.feed(quiet(3))
    assert np.array_equal(phrase.samples, foreseen.samples)
    assert 5.5 < phrase.start <= 6
    assert phrase.end == pytest.approx(6 + len(said) / RATE, abs=0.5)
    assert phrases.finish() == []


def test_speech_without_a_pause_is_cut_to_fit_whisper_and_none_is_lost():
    said = spoken(QUESTION)
    sound = np.tile(said[: np.flatnonzero(np.abs(said) > 0.1)[-1]], 50)
    phrases = list(phrases_of(Recording(io.BytesIO(recorded(sound, rate=RATE)), 600)))
    assert max(phrase.end - phrase.start for phrase in phrases) <= 30
    assert sum(len(phrase.samples) for phrase in phrases) == pytest.approx(len(sound), abs=1024)


def test_a_model_comes_back_after_a_crash_and_leaves_when_idle():
    speaker = Synthesizer(VOICE, idle_seconds=2)
    before = set(psutil.Process().children())
    speaker.load().result()
    (child,) = set(psutil.Process().children()) - before
    child.kill()
    assert speaker.say("Line one.\n[[two", Priority.SOON).result().seconds > 0.5
    assert speaker.say("…", Priority.SOON).result().seconds < 0.5
    wait_until(lambda: not speaker.is_loaded)
    assert set(psutil.Process().children()) <= before


def test_a_model_that_cannot_load_says_why(tmp_path):
    with pytest.raises(SpeechModelError, match="Piper has no such voice"):
        Synthesizer(str(tmp_path / "lost.onnx")).load().result()
    (tmp_path / "config.json").write_text('{"model_type": "llama"}')
    with pytest.raises(SpeechModelError, match="not a Whisper model"):
        Transcriber(str(tmp_path), threads=1).load().result()
