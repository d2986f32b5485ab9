"""A matplotlib back end, used inside the sandbox, for which showing a figure is saving it."""

import itertools
from typing import Any

from matplotlib.backend_bases import FigureManagerBase
from matplotlib.backends.backend_agg import FigureCanvasAgg

_numbers = itertools.count(1)


class _Manager(FigureManagerBase):
    @classmethod
    def pyplot_show(cls, *, block: bool | None = None) -> None:
        from matplotlib import pyplot as plt

        for number in plt.get_fignums():
            figure = plt.figure(number)
            if figure.axes and not getattr(figure.canvas, "is_saved", False):
                figure.savefig(f"figure-{next(_numbers)}.png", dpi=144, bbox_inches="tight")
        plt.close("all")

    def show(self) -> None:
        """`pyplot_show` comes at the end in any case."""


class FigureCanvas(FigureCanvasAgg):
    manager_class = _Manager
    is_saved = False

    def print_figure(self, filename: Any, *arguments: Any, **options: Any) -> Any:
        """A picture that the code saves itself is not shown twice."""
        self.is_saved |= str(filename).lower().endswith((".png", ".jpg", ".jpeg"))
        return super().print_figure(filename, *arguments, **options)
