"""Recordings, spoken by the real voice. Tests look for key words, as Whisper may mishear."""

import atexit
import io
import json
import re
import shutil
import tempfile
from functools import cache
from pathlib import Path

import av
import numpy as np

from multimodal.speech.decoding import RATE, Recording
from multimodal.speech.encoding import AudioEncoder
from multimodal.speech.model_process import Priority
from multimodal.speech.synthesizer import Synthesizer

VOICE = "en_US-ljspeech-medium"
QUESTION = "What is the capital of France?"


@cache
def steady_voice():
    """The voice's file, set to add no noise: Piper takes no seed, and would never sound alike."""
    model = Synthesizer(VOICE)._model()
    folder = Path(tempfile.mkdtemp(prefix="hearth-voice-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    config = json.loads(Path(f"{model}.json").read_bytes())
    config["inference"] |= {"noise_scale": 0, "noise_w": 0}
    (folder / f"{model.name}.json").write_text(json.dumps(config))
    (folder / model.name).symlink_to(model)
    return str(folder / model.name)


@cache
def _speaker():
    return Synthesizer(steady_voice(), idle_seconds=30)


@cache
def spoken(text):
    encoder = AudioEncoder("wav")
    encoder.add(_speaker().say(text, Priority.SOON).result())
    return decoded(encoder.finish())


def quiet(seconds):
    return np.zeros(int(seconds * RATE), np.float32)


def fan(seconds):
    """A motor's hum under a rush of air."""
    times = np.arange(seconds * RATE) / RATE
    air = np.convolve(np.random.default_rng(0).normal(size=len(times)), np.ones(12) / 12, "same")
    hum = sum(np.sin(2 * np.pi * pitch * times) for pitch in (60, 120, 240))
    return (0.2 * air + 0.03 * hum).astype(np.float32)


def pcm(*parts):
    return (np.concatenate(parts) * 32767).astype("<i2").tobytes()


def recorded(*parts, container="wav", codec="pcm_s16le", rate=48_000, layout="stereo", **options):
    frame = av.AudioFrame.from_ndarray(np.concatenate(parts)[None], "flt", "mono")
    frame.rate = RATE
    file = io.BytesIO()
    with av.open(file, "w", container, options) as output:
        stream = output.add_stream(codec, rate, layout=layout)
        output.mux(stream.encode(frame) + stream.encode(None))
    return file.getvalue()


def with_two_tracks(samples):
    file = io.BytesIO()
    with av.open(file, "w", "matroska") as output:
        for stream in [output.add_stream("flac", RATE, layout="mono") for _ in range(2)]:
            frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
            frame.rate, frame.pts = RATE, 0
            output.mux(stream.encode(frame) + stream.encode(None))
    return file.getvalue()


def decoded(data, longest=3600):
    return np.concatenate(list(Recording(io.BytesIO(data), longest).samples()))


def words(text):
    return set(re.findall(r"\w+", text.lower()))
