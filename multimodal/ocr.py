"""The lines of text in a picture, from RapidOCR, whose models come with its package."""

import cmath
import statistics
import threading
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from PIL.Image import Image

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in pixels."""

_LONGEST_SIDE = 1800
_STRIP_OVERLAP = 100
_LEGIBLE = 0.6
_SURE = 0.85
_lock = threading.Lock()


@dataclass(frozen=True)
class _Line:
    text: str
    score: float
    corners: list[complex]  # clockwise from the top left

    @property
    def along(self) -> complex:
        return self.corners[1] - self.corners[0]

    @property
    def is_vertical(self) -> bool:
        return abs(self.corners[3] - self.corners[0]) > 1.5 * abs(self.along)


def recognise(image: "Image") -> list[tuple[str, Box]]:
    """The boxes are those of the picture as it would be if it were upright and straight."""
    image = _on_white(image)
    lines = _read(image)
    sure = _confidence(lines) >= _SURE
    # The model reads a vertical line as if it had been turned clockwise.
    if sum(line.is_vertical for line in lines) > len(lines) / 2:
        lines = _read(image.rotate(90 if sure else 270, expand=True))
    elif lines and not sure:
        lines = max(lines, _read(image.rotate(180)), key=_confidence)
    lines = [line for line in lines if line.score >= _LEGIBLE]
    if not lines:
        return []
    longest = sorted(lines, key=lambda line: -abs(line.along))[: len(lines) // 2 + 1]
    straighten = cmath.rect(1, -statistics.median(cmath.phase(line.along) for line in longest))
    return [(line.text, _box([c * straighten for c in line.corners])) for line in lines]


def _on_white(image: "Image") -> "Image":
    from PIL import Image

    if image.mode.startswith("I"):  # sixteen bits, which a conversion would clip
        image = image.convert("I").point(lambda value: value / 256)
    if not image.has_transparency_data:
        return image.convert("RGB")
    return Image.alpha_composite(
        Image.new("RGBA", image.size, "white"), image.convert("RGBA")
    ).convert("RGB")


def _read(image: "Image") -> list[_Line]:
    """A long screenshot is read in strips, since shrinking it would blur its text."""
    height = max(_LONGEST_SIDE, 2 * image.width)
    if image.height <= height:
        return _read_whole(image)
    lines = []
    step = height - 2 * _STRIP_OVERLAP
    for start in range(0, image.height, step):
        top, bottom = max(start - _STRIP_OVERLAP, 0), start + step + _STRIP_OVERLAP
        for line in _read_whole(image.crop((0, top, image.width, min(bottom, image.height)))):
            corners = [corner + top * 1j for corner in line.corners]
            if start <= sum(corners).imag / 4 < start + step:
                lines.append(_Line(line.text, line.score, corners))
    return lines


def _read_whole(image: "Image") -> list[_Line]:
    scale = min(1, _LONGEST_SIDE / max(image.size))
    size = (round(image.width * scale), round(image.height * scale))
    if min(size) < 8:
        return []
    with _lock:
        result = _engine()(image.resize(size))
    if not getattr(result, "txts", None):
        return []
    return [
        _Line(text.strip(), float(score), [complex(x, y) / scale for x, y in corners.tolist()])
        for text, score, corners in zip(result.txts, result.scores, result.boxes, strict=True)
    ]


def _confidence(lines: list[_Line]) -> float:
    """Weighted by size, since a line that the model cannot read comes out as a letter or two."""
    weights = [abs(line.corners[2] - line.corners[0]) for line in lines]
    return statistics.fmean([line.score for line in lines], weights) if lines else 0


def _box(corners: list[complex]) -> Box:
    across, down = [corner.real for corner in corners], [corner.imag for corner in corners]
    return min(across), min(down), max(across), max(down)


@cache
def _engine() -> Any:
    from rapidocr import RapidOCR

    return RapidOCR(
        params={
            "Global.log_level": "error",
            "Global.text_score": 0.0,
            "Global.use_cls": False,  # it turns single lines, which leaves them in reverse order
            "Det.limit_type": "max",  # small pictures are not blown up
            "Det.limit_side_len": 1280,
            "Rec.rec_batch_num": 1,  # on a processor, padding a batch costs more than it saves
            # The engine's threads have the cores.
            "EngineConfig.onnxruntime.intra_op_num_threads": 1,
            "EngineConfig.onnxruntime.inter_op_num_threads": 1,
        }
    )
