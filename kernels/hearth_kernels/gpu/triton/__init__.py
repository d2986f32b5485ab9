"""The Triton kernels. Each function has the name, arguments and result of one in `plain.py`."""

from hearth_kernels.gpu.triton.attention import attend, rotate_and_store
from hearth_kernels.gpu.triton.experts import mix_experts, route
from hearth_kernels.gpu.triton.products import multiply
from hearth_kernels.gpu.triton.race import race
from hearth_kernels.gpu.triton.rows import normalize, swiglu

__all__ = [
    "attend",
    "mix_experts",
    "multiply",
    "normalize",
    "race",
    "rotate_and_store",
    "route",
    "swiglu",
]
