"""A matrix product as the kernels run it, and the names of its arrays among the packed weights."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hearth_kernels._native import Format, Program
from hearth_kernels.cpu.archive import WeightArchive
from hearth_kernels.ops import Activation, Linear, Norm, Quantization

Floats = NDArray[np.float32]

LAYOUTS: dict[Quantization, Format] = {
    "none": Format.FLOAT32,
    "int8": Format.INT8,
    "int4": Format.INT4,
}


class Matrix(NamedTuple):
    layout: Format
    panels: NDArray[np.uint8]
    column_scale: Floats  # with the weight of the norm, if there is one
    row_scale: Floats
    bias: Floats | None


@dataclass(frozen=True)
class Product:
    linear: Linear
    norm: Norm | None = None
    activation: Activation | None = None  # with which the first half of the rows gates the second

    @cached_property
    def name(self) -> str:
        """Has all that its packed form depends on, since a weight may serve in several products."""
        linear = self.linear
        parts = [
            linear.weight.name,
            f"plus {linear.bias.name}" if linear.bias else None,
            f"after {self.norm.weight.name}" if self.norm else None,
            "gated" if self.activation else None,
            "exact" if linear.exact else "sensitive" if linear.sensitive else None,
        ]
        return " ".join(filter(None, parts))

    @property
    def size(self) -> int:
        return math.prod(self.linear.weight.shape)

    @property
    def inputs(self) -> int:
        return self.linear.weight.shape[1]

    @property
    def outputs(self) -> int:
        return self.linear.weight.shape[0] // (2 if self.activation else 1)

    def matrix_in(self, weights: WeightArchive) -> Matrix:
        name, array = self.name, weights.array
        return Matrix(
            Format(array(f"{name}:layout").item()),
            array(f"{name}:panels"),
            array(f"{name}:columns"),
            array(f"{name}:rows"),
            array(f"{name}:bias") if self.linear.bias else None,
        )

    def add_to(
        self,
        program: Program,
        matrix: Matrix,
        selected: bool,
        source: Floats,
        residual: Floats | None,
        output: Floats,
    ) -> None:
        program.add_linear(
            *matrix,
            norm_size=self.inputs if self.norm else 0,
            norm_epsilon=self.norm.epsilon if self.norm else 0.0,
            activation=native_activation(self.activation) if self.activation else None,
            selected=selected,
            source=source,
            residual=residual,
            output=output,
        )


def native_activation(activation: Activation) -> tuple[str, float, float]:
    return activation.kind, activation.slope, activation.limit
