"""Shows how far the packing of a model's weights has come, which can take many minutes."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from tqdm import tqdm

logger = logging.getLogger(__name__)

_BAR = "{desc}: {percentage:3.0f}%|{bar}| [{elapsed}<{remaining}]"
_PERCENT_PER_LINE = 5


@contextmanager
def packing_progress(name: str, report: Callable[[str], None]) -> Iterator[Callable[[float], None]]:
    """`report` is told each step. A terminal gets a bar, and a log lines that the host reads."""
    logged = -1

    @cache
    def bar() -> Any:
        return bars.enter_context(tqdm(total=100, desc="Packing", bar_format=_BAR))

    def show(share: float) -> None:
        nonlocal logged
        percent = round(100 * share)
        report(
            f"Packing {name} for its first use: {percent}%." if share < 1 else f"Loading {name}."
        )
        if sys.stderr.isatty():
            bar().update(percent - bar().n)
            if share == 1:
                bars.close()
                bar.cache_clear()  # a draft model may follow
        elif (line := percent // _PERCENT_PER_LINE) != logged:
            logged = line
            logger.info("Packing: %d%%.", percent)

    with ExitStack() as bars:
        yield show
