"""`hearth extract`, which needs neither the database nor Django."""

import argparse
import io
import os
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from chatapp.base.errors import RefusalError
from multimodal import ocr
from retrieval.reading import UnreadableError, as_text, read
from retrieval.reading.omissions import Omitted, in_words


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="hearth extract", description="Print the text that would be indexed for a file."
    )
    parser.add_argument("file", type=Path)
    path = parser.parse_args(arguments).file
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    omissions: Counter[Omitted] = Counter()
    try:
        path.open("rb").close()
        sys.stdout.writelines(as_text(read(path, ocr=ocr.recognise, omissions=omissions)))
        sys.stdout.flush()
        if omissions:
            print(f"hearth: {path}: {in_words(omissions)}", file=sys.stderr)
    except UnreadableError as error:
        raise RefusalError(f"{path}: {error}") from None
    except BrokenPipeError:  # as under `| head`; Python would complain again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        raise RefusalError(f"{path}: {error.strerror or error}.") from None
