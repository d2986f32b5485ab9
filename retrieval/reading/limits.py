"""What reading a file may cost, and how a file is refused."""

from dataclasses import dataclass
from typing import Literal

MB = 1 << 20

Code = Literal["empty", "no_text", "locked", "damaged", "unsupported", "too_large", "too_slow"]


class UnreadableError(Exception):
    """Its text is a whole sentence for the person who sent the file. Trying again will not help."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Limits:
    file_bytes: int = 200 * MB
    pages: int = 5_000
    unpacked_bytes: int = 1024 * MB
    """Of the contents of an archive, and of the text that comes out of any file."""
    pixels: int = 120_000_000
    memory_bytes: int = 2048 * MB
    seconds: float = 1800
    """Of the processor, for the whole file. OCR is bounded by `pages` and `step_seconds`."""
    step_seconds: float = 60
    """Of the processor, without any progress: for one page, say."""

    def check_size(self, size: int) -> None:
        if not size:
            raise UnreadableError("empty", "This file is empty.")
        if size > self.file_bytes:
            raise UnreadableError(
                "too_large", f"This file is larger than the limit of {megabytes(self.file_bytes)}."
            )

    def check_pages(self, pages: int) -> None:
        if pages > self.pages:
            raise UnreadableError(
                "too_large",
                f"This file has {pages:,} pages, and the limit is {self.pages:,}. Split it up.",
            )

    def check_unpacked(self, size: int) -> None:
        if size > self.unpacked_bytes:
            raise UnreadableError(
                "too_large",
                f"This file unpacks to more than the limit of {megabytes(self.unpacked_bytes)}.",
            )


LIMITS = Limits()

READABLE = (
    "Hearth reads PDF, Word, PowerPoint, Excel, OpenDocument, RTF, CSV, HTML, EPUB, e-mail, "
    "Outlook messages, text, code and pictures."
)


def megabytes(size: int) -> str:
    return f"{size / MB:,.4g} MB"


def damaged(what: str) -> UnreadableError:
    return UnreadableError(
        "damaged", f"This {what} is damaged or cut short. Save or download it again."
    )


def unknown_kind() -> UnreadableError:
    return UnreadableError("unsupported", f"This kind of file cannot be read. {READABLE}")


def locked(what: str) -> UnreadableError:
    return UnreadableError(
        "locked", f"This {what} is locked with a password. Save a copy without one and add that."
    )
