"""What every family says: how a prompt spells an image, how it is cut, and what encodes it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np
from pydantic import AliasChoices, BaseModel, Field, PositiveFloat, PositiveInt

from hearth_kernels.ops import Embeddings
from inference.protocol import Detail
from inference.request import Tile
from inference.vision.picture import Picture
from inference.vision.preprocessing import Preprocessing
from inference.vision.worker import CACHE_BYTES

if TYPE_CHECKING:
    from inference.vision.towers import Towers

MOST_TOKENS: dict[Detail, int] = {"low": 256, "auto": 1024, "high": 2048}
"""For an image, where the model itself would take many thousands."""

Encoder = Callable[[Tile], Embeddings]


@dataclass(frozen=True)
class Layout:
    """What becomes of an image. It follows from the image's size, with no pixel decoded."""

    text: str  # takes the place of the template's placeholder
    size: tuple[int, int]  # it is scaled to this, which decides its tiles
    grid: tuple[int, int]  # the columns and rows of each tile's tokens
    cut: Callable[[], list[Tile]]
    tiles: int = 1
    runs: int = 1  # of each tile's tokens, equally long, with other tokens between them

    @property
    def run_tokens(self) -> int:
        return self.grid[0] * self.grid[1] // self.runs


class Tower(BaseModel):
    """The sizes of a vision transformer."""

    hidden_size: PositiveInt
    intermediate_size: PositiveInt
    layers: PositiveInt = Field(validation_alias=AliasChoices("num_hidden_layers", "depth"))
    patch_size: PositiveInt

    def weights(self, mlp_matrices: int) -> int:
        """Roughly: those of its layers."""
        width = 4 * self.hidden_size + mlp_matrices * self.intermediate_size
        return self.layers * self.hidden_size * width

    def activations(self, patches: int) -> int:
        """Roughly the most that are held at once."""
        return patches * (8 * self.hidden_size + 3 * self.intermediate_size)


class SiglipTower(Tower):
    hidden_act: Literal["gelu_pytorch_tanh"]
    num_channels: Literal[3]
    num_attention_heads: PositiveInt
    image_size: PositiveInt  # the side of a tile, in pixels
    layer_norm_eps: PositiveFloat

    @property
    def patches(self) -> int:
        """Along one side of a tile."""
        return self.image_size // self.patch_size


class Vision(BaseModel, ABC):
    """Read from a model's config, with its image processor's settings as `preprocessing`."""

    placeholder: ClassVar[str]  # the chat template writes one for each image
    token: ClassVar[str]  # the prompt has one for each embedding
    borders: ClassVar[tuple[str, ...]]  # the other control tokens in a layout's text
    stored_under: ClassVar[str]  # a part of its tensors' names, and of none of the text model's
    has_grid_places: ClassVar[bool] = False  # RoPE gives a token its row and column (M-RoPE)
    library_bytes: ClassVar[int] = 550_000_000  # PyTorch and transformers, once imported

    preprocessing: Preprocessing
    dtype: str | None = None

    @property
    def sees_ahead(self) -> bool:
        """Whether an image's tokens attend to all of that image."""
        return False

    @abstractmethod
    def layout(self, picture: Picture, detail: Detail) -> Layout: ...

    @abstractmethod
    def load(self, towers: "Towers") -> Encoder: ...

    @abstractmethod
    def footprint(self) -> tuple[int, int]:
        """How many weights it has, and how many activations the largest tile needs."""

    @property
    def weight_bits(self) -> int:
        return 32 if self.dtype == "float32" else 16

    def memory(self, *, on_gpu: bool) -> int:
        """The bytes that it takes while it works. On the host, also with its cache full."""
        weights, activations = self.footprint()
        beside = 0 if on_gpu else self.library_bytes + CACHE_BYTES
        return weights * self.weight_bits // 8 + 4 * activations + beside

    def one_tile(
        self, picture: Picture, text: str, grid: tuple[int, int], side: int, runs: int = 1
    ) -> Layout:
        """The whole image, stretched to a square of `side` pixels for each token."""
        size = (grid[0] * side, grid[1] * side)

        def cut() -> list[Tile]:
            return [np.array(picture.pixels().resize(size, self.preprocessing.resample))]

        return Layout(text, size, grid, cut, runs=runs)
