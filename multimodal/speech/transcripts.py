"""What Whisper's process is asked, and what it answers."""

from dataclasses import dataclass
from typing import Literal

Timing = Literal["none", "segments", "words"]

# Whisper has this list too, but only behind an import of PyTorch.
LANGUAGES = """
af am ar as az ba be bg bn bo br bs ca cs cy da de el en es et eu fa fi fo fr gl gu ha haw he hi hr
ht hu hy id is it ja jw ka kk km kn ko la lb ln lo lt lv mg mi mk ml mn mr ms mt my ne nl nn no oc
pa pl ps pt ro ru sa sd si sk sl sn so sq sr su sv sw ta te tg th tk tl tr tt uk ur uz vi yi yo zh
""".split()


@dataclass(frozen=True)
class TranscriptionOptions:
    language: str | None = None  # a code such as "de"; detected if not given
    prompt: str | None = None  # words to expect
    temperature: float = 0
    timing: Timing = "none"


@dataclass(frozen=True)
class Word:
    word: str
    start: float
    end: float


@dataclass(frozen=True)
class Segment:
    """Times are seconds from the start of the whole recording."""

    start: float
    end: float
    text: str
    tokens: list[int]
    temperature: float
    avg_logprob: float
    compression_ratio: float
    no_speech_prob: float
    words: tuple[Word, ...] = ()


@dataclass(frozen=True)
class Transcript:
    """Of one phrase. Without timing, that is one segment."""

    language: str  # in English, such as "german"
    segments: list[Segment]

    @property
    def text(self) -> str:
        """It starts with a space in languages that have them, so that phrases simply join."""
        return "".join(segment.text for segment in self.segments)

    @property
    def tokens(self) -> int:
        return sum(len(segment.tokens) for segment in self.segments)
