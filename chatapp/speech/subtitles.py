"""Timed segments as SubRip and WebVTT."""

import html
from collections.abc import Iterable

from multimodal.speech.transcripts import Segment


def srt(segments: Iterable[Segment]) -> str:
    return "".join(
        f"{number}\n{_times(segment).replace('.', ',')}\n{_line(segment)}\n\n"
        for number, segment in enumerate(segments, 1)
    )


def vtt(segments: Iterable[Segment]) -> str:
    cues = (f"{_times(each)}\n{html.escape(_line(each), quote=False)}\n\n" for each in segments)
    return "WEBVTT\n\n" + "".join(cues)


def _times(segment: Segment) -> str:
    return " --> ".join(
        f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}.{ms % 1000:03}"
        for ms in (round(segment.start * 1000), round(segment.end * 1000))
    )


def _line(segment: Segment) -> str:
    return " ".join(segment.text.replace("-->", "->").split())
