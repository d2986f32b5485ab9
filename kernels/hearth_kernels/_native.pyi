import enum
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float32]
_Bytes = NDArray[np.uint8]

_Matrix = tuple[Format, _Bytes, _Floats, _Floats, _Floats | None]
_Norm = tuple[_Floats, _Floats, float]
_Layer = tuple[_Matrix, _Matrix, _Norm, _Matrix, _Matrix, _Norm]

CODEBOOK: list[int]
MAX_HEAD_SIZE: int

class Format(enum.Enum):
    FLOAT32 = 0
    INT8 = 1
    INT4 = 2
    INT7 = 3

class Pool:
    def __init__(self, threads: int) -> None: ...

class Kernels:
    @property
    def name(self) -> str: ...
    def sample(
        self, logits: _Floats, temperature: float, top_k: int, top_p: float, min_p: float, key: int
    ) -> int: ...
    def multiply_rate(self, pool: Pool) -> float: ...
    def read_rate(self, pool: Pool, data: _Bytes) -> float: ...

class Program:
    def __init__(
        self,
        kernels: Kernels,
        pool: Pool,
        cache: _Bytes,
        half: bool,
        heads: int,
        kv_heads: int,
        frequencies: Sequence[float],
        max_rows: int,
    ) -> None: ...
    def add_linear(
        self,
        layout: Format,
        weights: _Bytes,
        column_scale: _Floats,
        row_scale: _Floats,
        bias: _Floats | None,
        norm_size: int,
        norm_epsilon: float,
        gated: bool,
        selected: bool,
        source: _Floats,
        residual: _Floats | None,
        output: _Floats,
    ) -> None: ...
    def add_attention(
        self,
        layer: int,
        query_norm: _Floats | None,
        key_norm: _Floats | None,
        norm_epsilon: float,
        qkv: _Floats,
        output: _Floats,
        window: int = 0,
        score_factor: float = 1.0,
    ) -> None: ...
    def add_experts(
        self,
        gate_and_up: Sequence[_Matrix],
        down: Sequence[_Matrix],
        first: int,
        total: int,
        active: int,
        normalize: bool,
        norm_size: int,
        norm_epsilon: float,
        selected: bool,
        scores: _Floats,
        source: _Floats,
        residual: _Floats | None,
        output: _Floats,
    ) -> None: ...
    def add_pause(self, action: Callable[[int], None], selected: bool) -> None: ...
    def add_select(self, source: _Floats, output: _Floats) -> None: ...
    def run(self, spans: Sequence[tuple[int, int, int, Sequence[int]]]) -> None: ...

class Encoder:
    def __init__(
        self, kernels: Kernels, width: int, heads: int, layers: Sequence[_Layer]
    ) -> None: ...
    def run(self, states: _Floats) -> None: ...

def supported_kernels() -> list[Kernels]: ...
def find_kernels(name: str) -> Kernels: ...
def release_free_memory() -> None: ...
