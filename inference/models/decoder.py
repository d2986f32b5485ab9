"""A model in a folder, wired by its family: what a back end loads."""

import random
from collections.abc import Sequence
from pathlib import Path

from tokenizers import Tokenizer

from hearth_kernels.ops import Ops, Rows
from inference.models.checkpoint import Checkpoint
from inference.models.config import ModelConfig
from inference.models.registry import wire
from inference.models.share import Share
from inference.models.size import ModelSize

_TYPICAL_TEXT = Path(__file__).with_name("typical_text.txt")


class Decoder:
    def __init__(self, folder: Path) -> None:
        self.config = config = ModelConfig.read(folder)
        self.checkpoint = checkpoint = Checkpoint(folder, config.quantization_config)
        self.name, self.fingerprint = checkpoint.name, checkpoint.fingerprint
        self.stack, wiring = wire(config, checkpoint, Share())
        self.geometry = wiring.geometry
        self.size = ModelSize.counted(self.stack, self.geometry, config, wiring.share)

    def __reduce__(self) -> tuple[type["Decoder"], tuple[Path]]:
        return type(self), (self.checkpoint.folder,)

    def forward(self, ops: Ops[Rows]) -> Rows:
        return self.stack.forward(ops)

    def typical_tokens(self) -> Sequence[int]:
        quantized = self.config.quantization_config
        is_kept = quantized and quantized.kept_share > 0.95  # so there is little to calibrate
        return self.ordinary_text()[: 32 if is_kept else 1024]

    def ordinary_text(self) -> Sequence[int]:
        path, vocabulary = self.checkpoint.folder / "tokenizer.json", range(self.config.vocab_size)
        if not path.exists():
            return random.Random(0).choices(vocabulary, k=256)
        ids = Tokenizer.from_file(str(path)).encode(_TYPICAL_TEXT.read_text("utf-8")).ids
        return [token % len(vocabulary) for token in ids[: self.config.context_length]]
