"""Which version of each kernel runs, and the comparison that decides it."""

import importlib
import logging
import re
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

from hearth_kernels.gpu import plain
from hearth_kernels.gpu.batch import Batch
from hearth_kernels.gpu.device import Gpu
from hearth_kernels.gpu.matrices import Matrix
from hearth_kernels.ops import DeviceLostError

logger = logging.getLogger(__name__)

Kernel = TypeVar("Kernel", bound=Callable[..., Any])

_TOLERANCE = {torch.float32: 1e-4, torch.float16: 0.01, torch.bfloat16: 0.04}
# Their PyTorch versions take decisions on the host, which a graph would not take again.
_NEEDED_BY_GRAPHS = tuple(
    kernel.__name__
    for kernel in (
        plain.rotate_and_store,
        plain.attend,
        plain.convolve,
        plain.recur,
        plain.mix_experts,
    )
)


class Kernels:
    def __init__(self, gpu: Gpu, cache_dir: Path, *, use_triton: bool = True) -> None:
        self.verdicts: dict[str, str | None] = {}  # each part that was checked, with its fault
        self._gpu = gpu
        self._checked: set[Hashable] | None = None
        self._triton = self._import_triton() if use_triton else None
        version = f"{gpu.name}-{torch.__version__}"
        self._crashes = cache_dir / "gpu-faults" / re.sub(r"[^\w.]+", "-", version)
        for path in sorted(self._crashes.glob("*")):
            self._reject(path.name, f"it crashed the card before. Delete {path} to try it again")

    @property
    def uses_triton(self) -> bool:
        return self._triton is not None

    @property
    def suit_graphs(self) -> bool:
        faulty = [name for name, fault in self.verdicts.items() if fault]
        return self.uses_triton and not any(name.startswith(_NEEDED_BY_GRAPHS) for name in faulty)

    def __call__(self, kernel: Kernel, variant: str = "") -> Kernel:
        """The fastest sound version of a function of `plain`."""
        name = f"{kernel.__name__} {variant}".strip()
        if self._triton is None or self.verdicts.get(name):
            return kernel
        fast = getattr(self._triton, kernel.__name__)
        if self._checked is None:
            return cast(Kernel, fast)
        return cast(Kernel, lambda *arguments: self._compare(name, fast, kernel, arguments))

    @contextmanager
    def checking(self) -> Iterator[None]:
        """Meanwhile each kernel is compared with PyTorch, once for each shape of its arguments."""
        self._checked = set()
        try:
            yield
        finally:
            self._checked = None

    def passes(self, name: str, attempt: Callable[[], Any], expected: Any) -> bool:
        """Whether `attempt` gives the expected tensors. If not, that part is not used again."""
        if self.verdicts.get(name):
            return False
        try:
            with self._gpu.active():
                found = attempt()
                self._gpu.wait()
            fault = _difference(found, expected, _TOLERANCE[self._gpu.dtype])
        except DeviceLostError:
            with suppress(OSError):  # the process must end all the same
                self._crashes.mkdir(parents=True, exist_ok=True)
                (self._crashes / name).touch()
            logger.critical("The GPU's %s crashed the card. The next start does without it.", name)
            raise
        except Exception as error:  # noqa: BLE001 (Triton, its compilers and CUDA each have their own)
            fault = f"{type(error).__name__}: {str(error).strip()[-600:]}"
        if fault:
            self._reject(name, fault)
        else:
            self.verdicts[name] = None
        return not fault

    def _compare(self, name: str, fast: Kernel, kernel: Kernel, arguments: tuple[Any, ...]) -> Any:
        assert self._checked is not None
        if (case := (name, *map(_shape_of, arguments))) not in self._checked:
            self._checked.add(case)
            expected = kernel(*(a.clone() if isinstance(a, Tensor) else a for a in arguments))
            self.passes(name, lambda: fast(*arguments), expected)
        return (kernel if self.verdicts[name] else fast)(*arguments)

    def _reject(self, name: str, fault: str) -> None:
        self.verdicts[name] = fault
        logger.warning(
            "FALLBACK: the GPU's %s is not used, so replies are slower: %s.", name, fault
        )

    def _import_triton(self) -> ModuleType | None:
        if not (reason := self._gpu.without_triton):
            try:
                return importlib.import_module("hearth_kernels.gpu.triton")
            except ImportError as error:
                reason = str(error)
        self._reject("Triton", reason)
        return None


def _shape_of(argument: object) -> Hashable:
    if isinstance(argument, Tensor):
        return argument.shape, argument.dtype
    if isinstance(argument, Matrix):
        return tuple(map(_shape_of, vars(argument).values()))
    if isinstance(argument, tuple):
        return tuple(map(_shape_of, argument))
    return None if isinstance(argument, Batch) else argument


def _difference(found: Any, expected: Any, tolerance: float) -> str | None:
    """Row by row, so that a row of large numbers cannot hide a wrong one."""
    if isinstance(expected, tuple):
        faults = (_difference(a, b, tolerance) for a, b in zip(found, expected, strict=True))
        return next(filter(None, faults), None)
    if (found.shape, found.dtype) != (expected.shape, expected.dtype):
        return f"it gives {_shape_of(found)}, not {_shape_of(expected)}"
    if not expected.is_floating_point():
        return None if torch.equal(found, expected) else "its choices differ from the reference's"
    sizes = expected.float().norm(dim=-1)
    errors = (found.float() - expected).norm(dim=-1) / (sizes + 0.01 * sizes.nanmean() + 1e-20)
    worst = float(errors.where(sizes.isfinite(), 0).max())
    return None if worst <= tolerance else f"it differs from the reference by {worst:.1%}"
