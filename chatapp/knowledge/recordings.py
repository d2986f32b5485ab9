"""An uploaded recording as text, to be indexed, searched and cited like any document."""

from collections.abc import Callable, Generator
from concurrent.futures import wait
from contextlib import closing
from pathlib import Path

from chatapp.base.errors import ForbiddenError, QuotaError
from chatapp.knowledge.models import File
from chatapp.plans import usage
from chatapp.speech import runtime, tally
from multimodal.speech.decoding import Recording
from multimodal.speech.errors import AudioError, AudioTooLongError, SpeechModelError
from multimodal.speech.model_process import Priority
from multimodal.speech.transcriber import phrases_of
from multimodal.speech.transcripts import Transcript
from retrieval.reading import Block, Kind, UnreadableError

MAX_SECONDS = 4 * 3600


def blocks(file: File, path: Path, progress: Callable[[float], None]) -> Generator[Block]:
    """A paragraph for each phrase. Those after the first say when they begin."""
    row, is_first = File.objects.filter(pk=file.pk), True
    details = {name: value for name, value in file.details.items() if name != "activity"}

    def report(done: float) -> None:
        row.update(details=details | {"activity": _activity(done)})
        progress(done)  # which may call the work off

    try:
        tally.admit(file.owner)
        for start, heard in _phrases(path, report, lambda gap: details.update(left_out=gap)):
            usage.count_tokens(file.owner, heard.tokens)
            when = "" if is_first else f"[{start // 60}:{start % 60:02}] "
            yield Block(Kind.PARAGRAPH, when + heard.text.strip())
            is_first = False
    except AudioTooLongError as error:
        raise UnreadableError("too_large", str(error)) from error
    except AudioError as error:
        raise UnreadableError("damaged", str(error)) from error
    except (ForbiddenError, QuotaError, SpeechModelError) as error:
        raise UnreadableError("unsupported", str(error)) from error
    finally:
        row.update(details=details)
    if is_first:
        raise UnreadableError("no_text", "No speech was heard in this recording.")


def _activity(done: float) -> str:
    model = runtime.transcriber()
    if (downloaded := model.downloaded) is not None:
        return f"Downloading the speech model, {downloaded:.0%}"
    return f"Transcribing, {done:.0%}" if model.is_loaded else "Loading the speech model"


def _phrases(
    path: Path, progress: Callable[[float], None], left_out: Callable[[str], None]
) -> Generator[tuple[int, Transcript]]:
    size = path.stat().st_size
    with (
        path.open("rb") as file,
        closing(phrases_of(recording := Recording(file, MAX_SECONDS))) as phrases,
    ):
        done = 0.0
        for phrase in phrases:
            heard = runtime.transcriber().transcribe(phrase, Priority.BACKGROUND)
            while not wait([heard], timeout=1).done:
                progress(done)
            progress(done := file.tell() / size)
            if heard.result().segments:
                yield int(phrase.start), heard.result()
    gaps = ["Damaged: some of it may be missing."] * recording.is_damaged
    if recording.tracks > 1:
        gaps.append(f"Only the first of its {recording.tracks} sound tracks was transcribed.")
    if gaps:
        left_out(" ".join(gaps))
