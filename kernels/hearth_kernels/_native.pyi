import enum
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float32]
_Bytes = NDArray[np.uint8]

_Matrix = tuple[Format, _Bytes, _Floats, _Floats, _Floats | None]
_Norm = tuple[_Floats, _Floats, float]
_Layer = tuple[_Matrix, _Matrix, _Norm, _Matrix, _Matrix, _Norm]
_RmsNorm = tuple[_Floats, float]
_Activation = tuple[str, float, float]
_Pairs = Sequence[tuple[int, int]]
# Its position, tokens, outputs, blocks, state, places and runs that are seen together.
_Span = tuple[
    int,
    int,
    int,
    Sequence[Sequence[int]],
    tuple[int | None, _Pairs] | None,
    NDArray[np.int32] | None,
    _Pairs,
    bool,
]

CODEBOOK: list[int]
MAX_HEAD_SIZE: int

class Format(enum.Enum):
    FLOAT32 = 0
    INT8 = 1
    INT4 = 2
    INT7 = 3
    BLOCKS = 4

class RowOp(enum.Enum):
    COPY = 0
    NORM = 1
    GATE = 2
    GATE_ALL = 3
    ADD = 4
    SCALE = 5
    SOFTCAP = 6

class Pool:
    def __init__(self, threads: int) -> None: ...

class Kernels:
    @property
    def name(self) -> str: ...
    def sample(
        self, logits: _Floats, temperature: float, top_k: int, top_p: float, min_p: float, key: int
    ) -> int: ...
    def round_to_int4(
        self,
        pool: Pool,
        rows: _Floats,
        gains: _Floats,
        directions: _Floats,
        panels: _Bytes,
        row_scale: _Floats,
    ) -> None: ...
    def multiply_rate(self, pool: Pool) -> float: ...
    def read_rate(self, pool: Pool, data: _Bytes) -> float: ...

class Program:
    def __init__(self, kernels: Kernels, pool: Pool, max_rows: int) -> None: ...
    def add_cache(
        self, blocks: _Bytes, half: bool, kv_heads: int, head_size: int, window: int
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
        activation: _Activation | None,
        selected: bool,
        source: _Floats,
        residual: _Floats | None,
        output: _Floats,
    ) -> None: ...
    def add_rows(
        self,
        kind: RowOp,
        width: int,
        selected: bool,
        source: _Floats,
        output: _Floats,
        start: int = 0,
        other: _Floats | None = None,
        number: float = 0.0,
        norm: _RmsNorm | None = None,
        activation: _Activation | None = None,
    ) -> None: ...
    def add_attention(
        self,
        cache: int,
        layer: int,
        heads: int,
        scale: float,
        qkv: _Floats,
        output: _Floats,
        rope: tuple[Sequence[float], float, Sequence[int], Sequence[float]] | None = None,
        query_norm: _RmsNorm | None = None,
        key_norm: _RmsNorm | None = None,
        value_norm: _RmsNorm | None = None,
        sinks: _Floats | None = None,
        borrows_kv: bool = False,
        sees_ahead: bool = False,
        growth: tuple[float, int] | None = None,
    ) -> None: ...
    def add_delta_rule(
        self,
        blocks: _Floats,
        layer: int,
        key_heads: int,
        value_heads: int,
        key_size: int,
        value_size: int,
        convolution: _Floats,
        rates: _Floats,
        biases: _Floats,
        qkv: _Floats,
        gates: _Floats,
        output: _Floats,
    ) -> None: ...
    def add_experts(
        self,
        gate_and_up: Sequence[_Matrix],
        down: Sequence[_Matrix],
        first: int,
        total: int,
        active: int,
        normalize: bool,
        activation: _Activation,
        scales: _Floats | None,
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
    def run(self, spans: Sequence[_Span]) -> None: ...

class Encoder:
    def __init__(
        self, kernels: Kernels, width: int, heads: int, layers: Sequence[_Layer]
    ) -> None: ...
    def run(self, states: _Floats) -> None: ...

def supported_kernels() -> list[Kernels]: ...
def find_kernels(name: str) -> Kernels: ...
def release_free_memory() -> None: ...
