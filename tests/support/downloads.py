"""Fetches the tests' models, so that no test's deadline has to cover a download."""

from inference.hub import model_folder
from multimodal.speech.synthesizer import Synthesizer
from multimodal.speech.transcriber import Transcriber
from retrieval.embedder import DEFAULT_MODEL, ENGLISH_MODEL, Embedder
from retrieval.reranker import Reranker
from retrieval.support.entailment import Entailment
from tests.support import llama_cpp, real_formats
from tests.support.engines import SMALL_MODEL, VISION_MODEL

if __name__ == "__main__":
    model_folder(SMALL_MODEL)
    model_folder(VISION_MODEL)
    llama_cpp.source()
    for name in real_formats.FAMILIES:
        real_formats.folder_of(name)
    for name in (DEFAULT_MODEL, ENGLISH_MODEL):
        Embedder(name).embed(["Loading it is what downloads it."])
    assert Reranker().load()
    Entailment().fetch(seconds=None)
    Transcriber("openai/whisper-base", threads=1).load().result()
    Synthesizer("en_US-ljspeech-medium").load().result()
