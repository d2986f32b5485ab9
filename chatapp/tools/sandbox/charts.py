"""Sets matplotlib up inside the sandbox, if the code imports it, to draw text of any script."""

import functools
import logging
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any


class OnImport:
    """A finder for `sys.meta_path`. Most code draws nothing, and need not wait for matplotlib."""

    def __init__(self, fonts: Sequence[str]) -> None:
        self._fonts = fonts

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name != "matplotlib" or not (spec := PathFinder.find_spec(name)) or not spec.origin:
            return None
        fonts = self._fonts

        class Loader(SourceFileLoader):
            def exec_module(self, module: ModuleType) -> None:
                super().exec_module(module)
                _set_up(sys.modules[name], fonts)

        spec.loader = Loader(name, spec.origin)
        return spec


def _set_up(matplotlib: Any, fonts: Sequence[str]) -> None:
    """Not through rcParams, which code replaces by a style or with a font that is not here."""
    from matplotlib import font_manager, ft2font, mathtext

    matplotlib.use = lambda *_, **__: None  # only our back end brings a figure to the chat
    logging.getLogger(font_manager.__name__).setLevel(logging.ERROR)  # "family not found"
    manager: Any = font_manager.fontManager
    find, parse = manager._find_fonts_by_props, mathtext.MathTextParser.parse

    def find_with_fallbacks(*arguments: Any, **options: Any) -> list[Any]:
        spares = [font_manager.FontPath(path, 0) for path in fonts]
        return [*find(*arguments, **options), *spares]

    @functools.cache
    def characters(path: str) -> set[str]:
        return set(map(chr, ft2font.FT2Font(path).get_charmap()))

    def parse_in_a_font_that_fits(
        parser: Any, text: str, dpi: float = 72, prop: Any = None, **options: Any
    ) -> Any:
        """Text with a formula in it is set in a single font."""
        if prop is not None and not text.isascii():
            paths = [font_manager.findfont(prop), *fonts]
            prop = prop.copy()
            prop.set_file(max(paths, key=lambda path: len(characters(path).intersection(text))))
        return parse(parser, text, dpi, prop, **options)

    manager._find_fonts_by_props = find_with_fallbacks
    mathtext.MathTextParser.parse = parse_in_a_font_that_fits  # type: ignore[assignment,method-assign]
