"""Recordings, spoken by the real voice. It varies from run to run, so tests look for key words."""

import io
import re
from functools import cache

import av
import numpy as np

from multimodal.speech.decoding import RATE, Recording
from multimodal.speech.encoding import Encoder
from multimodal.speech.resident import Urgency
from multimodal.speech.speaker import Speaker

VOICE = "en_US-ljspeech-medium"
QUESTION = "What is the capital of France?"

_speaker = Speaker(VOICE, idle_seconds=30)


@cache
def spoken(text):
    encoder = Encoder("wav")
    encoder.add(_speaker.say(text, Urgency.SOON).result())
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


def decoded(data, longest=3600):
    return np.concatenate(list(Recording(io.BytesIO(data), longest).samples()))


def words(text):
    return set(re.findall(r"\w+", text.lower()))
