"""Internal: Whisper's process. It answers each pickled phrase with a pickled transcript."""

import os
import pickle
import signal
import sys
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import whisper
from whisper.tokenizer import LANGUAGES, get_tokenizer

from multimodal.speech import whisper_weights
from multimodal.speech.errors import SpeechModelError
from multimodal.speech.phrases import Phrase
from multimodal.speech.transcripts import Segment, Transcript, TranscriptionOptions, Word

_NICENESS = 5  # Replies come first.
_WARMER = (0, 0.4, 0.8)  # added to the temperature in turn, while the text goes round in circles
_REPETITIVE = 2.4  # as a compression ratio
_TOKENS_A_SECOND = 20  # more than the fastest talker needs, in any script
_FIGURES = ("temperature", "avg_logprob", "compression_ratio", "no_speech_prob")


@torch.no_grad()
def transcribe(model: whisper.Whisper, phrase: Phrase, options: TranscriptionOptions) -> Transcript:
    half = model.device.type == "cuda"
    options = _safe(options)
    sound = whisper.pad_or_trim(torch.from_numpy(phrase.samples))
    mel = whisper.log_mel_spectrogram(sound, model.dims.n_mels).to(model.device)
    # Encoded here, once, for the language and the words: `whisper.transcribe` would do it twice.
    features = model.embed_audio((mel.half() if half else mel)[None])[0]
    language = options.language or _language(model, features)
    settings = {"language": language, "fp16": half}
    if options.timing == "none":
        segments = [_whole(model, features, phrase, options, settings)]
    else:
        segments = _timed(model, phrase, options, settings)
    return Transcript(LANGUAGES[language], [each for each in segments if _was_said(each)])


def _safe(options: TranscriptionOptions) -> TranscriptionOptions:
    """Whisper raises at a control token's name, and its logits overflow near a temperature of 0."""
    prompt = options.prompt and options.prompt.replace("<|", "< |")
    return replace(options, prompt=prompt, temperature=round(options.temperature, 2))


def _language(model: whisper.Whisper, features: torch.Tensor) -> str:
    if not model.is_multilingual:
        return "en"
    _, chances = model.detect_language(features)
    return str(max(chances, key=chances.get))


def _whole(
    model: whisper.Whisper,
    features: torch.Tensor,
    phrase: Phrase,
    options: TranscriptionOptions,
    settings: dict[str, Any],
) -> Segment:
    most = min(20 + int(_TOKENS_A_SECOND * (phrase.end - phrase.start)), model.dims.n_text_ctx // 2)
    decoding = whisper.DecodingOptions(
        prompt=options.prompt, sample_len=most, without_timestamps=True, **settings
    )
    for more in _WARMER:
        result = model.decode(features, replace(decoding, temperature=options.temperature + more))
        if result.compression_ratio < _REPETITIVE:
            break
    tokenizer = get_tokenizer(model.is_multilingual, num_languages=model.num_languages)
    figures = {name: getattr(result, name) for name in _FIGURES}
    text = tokenizer.decode(result.tokens)
    return Segment(phrase.start, phrase.end, text, result.tokens, **figures)


def _timed(
    model: whisper.Whisper, phrase: Phrase, options: TranscriptionOptions, settings: dict[str, Any]
) -> list[Segment]:
    def at(seconds: float) -> float:
        return round(min(phrase.start + float(seconds), phrase.end), 2)

    found = model.transcribe(
        phrase.samples,
        initial_prompt=options.prompt,
        temperature=tuple(options.temperature + more for more in _WARMER),
        word_timestamps=options.timing == "words",
        **settings,
    )
    return [
        Segment(
            at(each["start"]),
            at(each["end"]),
            each["text"],
            each["tokens"],
            words=tuple(
                Word(word["word"].strip(), at(word["start"]), at(word["end"]))
                for word in each.get("words", ())
            ),
            **{name: each[name] for name in _FIGURES},
        )
        for each in found["segments"]
    ]


def _was_said(segment: Segment) -> bool:
    is_guess = segment.no_speech_prob > 0.6 and segment.avg_logprob < -1
    return not is_guess and any(map(str.isalnum, segment.text))


def main(path: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # It ends with its parent.
    os.nice(_NICENESS)
    warnings.simplefilter("ignore")
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # A library's print must not land among the answers.

    def answer(value: object) -> None:
        pickle.dump(value, answers)
        answers.flush()

    try:
        model = whisper_weights.load(path)
    except Exception as error:  # noqa: BLE001 (the parent raises it)
        cause = str(error).partition("\n")[0]
        answer(SpeechModelError(f"The speech model in {path} cannot be loaded: {cause}"))
        return
    answer(None)
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        answer(transcribe(model, *pickle.load(sys.stdin.buffer)))  # noqa: S301 (from its parent)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
