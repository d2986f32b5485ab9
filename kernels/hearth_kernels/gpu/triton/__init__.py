"""The Triton kernels. Each function has the name, arguments and result of one in `plain.py`."""

from hearth_kernels.gpu.triton.attention import attend
from hearth_kernels.gpu.triton.delta import convolve, recur
from hearth_kernels.gpu.triton.experts import mix_experts, route
from hearth_kernels.gpu.triton.products import multiply
from hearth_kernels.gpu.triton.race import race
from hearth_kernels.gpu.triton.rope import rotate_and_store
from hearth_kernels.gpu.triton.rows import gate, normalize, softcap

__all__ = [
    "attend",
    "convolve",
    "gate",
    "mix_experts",
    "multiply",
    "normalize",
    "race",
    "recur",
    "rotate_and_store",
    "route",
    "softcap",
]
