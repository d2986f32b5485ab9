"""`python -m benchmarks.voice FOLDER`, where the folder is in LibriSpeech's layout."""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import median

import httpx

from benchmarks.voice import talk
from benchmarks.voice.errors import word_errors
from multimodal.speech.decoding import RATE
from tests.support.app import App
from tests.support.speech import decoded

RUNS = 5
CLIP_SECONDS = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--whisper", help="in place of the default model")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--only", choices=["errors", "times"])
    arguments = parser.parse_args()
    clips = {
        listing.with_name(f"{name}.flac"): text
        for listing in sorted(arguments.folder.rglob("*.trans.txt"))
        for name, _, text in (line.partition(" ") for line in listing.read_text().splitlines())
    }
    if not clips:
        parser.error(f"{arguments.folder} holds no *.trans.txt file.")

    model = arguments.model
    with (
        tempfile.TemporaryDirectory(prefix="hearth-voice-") as folder,
        App(folder, model=model, threads=None, whisper_model=arguments.whisper) as app,
    ):
        if arguments.only != "times":
            counts = [
                word_errors(text, transcribe(app.admin, clip)) for clip, text in clips.items()
            ]
            errors, words = map(sum, zip(*counts, strict=True))
            print(f"Word errors: {errors} in {words}, {errors / words:.1%} ({len(clips)} clips)")
        if arguments.only != "errors":
            time_clip(app.admin, list(clips))
            print(f"Hands-free, with {model}:")
            for what, times in talk.measure(app, Path(folder)).items():
                report(f"  {what}", times)


def transcribe(client: httpx.Client, clip: Path) -> str:
    answer = client.post("v1/audio/transcriptions", files={"file": clip.read_bytes()}, timeout=600)
    return str(answer.raise_for_status().json()["text"])


def time_clip(client: httpx.Client, clips: list[Path]) -> None:
    lengths = {clip: len(decoded(clip.read_bytes())) / RATE for clip in clips}
    clip = min(clips, key=lambda each: abs(lengths[each] - CLIP_SECONDS))
    times = []
    for _ in range(1 + RUNS):
        started = time.perf_counter()
        transcribe(client, clip)
        times.append(time.perf_counter() - started)
    print(f"The first request, which loads the model if need be: {times[0]:.1f} s")
    report(f"A clip of {lengths[clip]:.1f} s", times[1:])


def report(what: str, times: list[float]) -> None:
    each = ", ".join(f"{seconds:.2f}" for seconds in times)
    print(f"{what}: median {median(times):.2f} s ({each})", flush=True)


if __name__ == "__main__":
    main()
