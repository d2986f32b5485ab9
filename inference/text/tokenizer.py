"""A model's tokenizer.json, read without transformers, whose import costs seconds."""

import re
from pathlib import Path

import tokenizers

from inference.options import ModelError
from inference.text import files

_BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")
_SPACE = "▁"  # how SentencePiece spells one
_OLDER_FILES = ("*.model", "vocab.json", "vocab.txt")  # which transformers converts
_SLICE = 1 << 15  # characters


class TextTooLongError(Exception):
    """A text has more tokens than the caller has any use for."""


class Tokenizer:
    def __init__(self, folder: Path) -> None:
        self.backend = _read(folder)
        self.backend.no_truncation()
        self.backend.no_padding()
        self.added: dict[int, tokenizers.AddedToken] = self.backend.get_added_tokens_decoder()
        self.special = frozenset(token for token, added in self.added.items() if added.special)

        named = files.named_tokens(folder)
        self._bos = self.backend.token_to_id(named.get("bos_token", ""))
        eos = self.backend.token_to_id(named.get("eos_token", ""))
        self.stop_tokens = frozenset(
            files.declared_stop_tokens(folder) | (set() if eos is None else {eos})
        )

        self._byte_level = "ByteLevel" in repr(self.backend.decoder)
        self.pieces = self._spell_vocabulary()
        self.adds_leading_space = self.spell(self.encode("a", add_special_tokens=False)) == b" a"

        self._bare = tokenizers.Tokenizer(self.backend.model)  # shares the vocabulary
        if self._byte_level:
            self._bare.pre_tokenizer = self.backend.pre_tokenizer

    def encode(
        self, text: str, limit: int | None = None, *, add_special_tokens: bool = True
    ) -> list[int]:
        """A raw prompt. Its author speaks for the template, so markers become control tokens."""
        tokens = encode_within(self.backend, text, limit, add_special_tokens=add_special_tokens)
        wrote_own_bos = add_special_tokens and tokens[:2] == [self._bos, self._bos]
        return tokens[1:] if wrote_own_bos else tokens

    def encode_fragment(self, text: str) -> list[int]:
        """Ordinary tokens that spell exactly this text, for the middle of a reply."""
        spelled = text if self._byte_level else text.replace(" ", _SPACE)
        tokens: list[int] = self._bare.encode(spelled, add_special_tokens=False).ids
        return tokens

    def piece(self, token: int) -> bytes:
        """A token's bytes. A model may have more rows than its tokenizer has tokens."""
        return self.pieces[token] if token < len(self.pieces) else b""

    def spell(self, tokens: list[int]) -> bytes:
        return b"".join(map(self.piece, tokens))

    def _spell_vocabulary(self) -> list[bytes]:
        vocabulary: dict[str, int] = self.backend.get_vocab(with_added_tokens=True)
        pieces = [b""] * (max(vocabulary.values()) + 1)
        alphabet = _byte_level_alphabet()
        for text, token in vocabulary.items():
            if byte := _BYTE_TOKEN.fullmatch(text):
                pieces[token] = bytes.fromhex(byte[1])
            elif not self._byte_level and token not in self.special:
                pieces[token] = text.replace(_SPACE, " ").encode()
            elif token in self.added:
                pieces[token] = text.encode()
            else:
                pieces[token] = text.translate(alphabet).encode("latin-1", "replace")
        return pieces


def _read(folder: Path) -> tokenizers.Tokenizer:
    path = folder / "tokenizer.json"
    is_older = not path.exists() and any(any(folder.glob(name)) for name in _OLDER_FILES)
    try:
        if not is_older:
            return tokenizers.Tokenizer.from_file(str(path))
        from transformers import AutoTokenizer

        converted = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        return tokenizers.Tokenizer.from_str(converted.backend_tokenizer.to_str())
    except Exception as error:  # the libraries raise nothing more specific
        source = f"The tokenizer in {folder}" if is_older else path
        raise ModelError(f"{source} cannot be read: {error}") from error


def encode_within(
    backend: tokenizers.Tokenizer, text: str, limit: int | None, *, add_special_tokens: bool
) -> list[int]:
    """Encode, unless a rough count is above `limit`.

    Encoding takes hundreds of times a text's size in memory, so a long one is counted in slices
    first. Only the batch calls let go of the GIL, which the streams need meanwhile.
    """
    if limit is not None and len(text) > _SLICE:
        count = 0
        for start in range(0, len(text), _SLICE):
            piece = text[start : start + _SLICE]
            count += max(len(backend.encode_batch_fast([piece])[0]), len(piece) // 8)
            if count > limit:
                raise TextTooLongError
    (encoding,) = backend.encode_batch_fast([text], add_special_tokens=add_special_tokens)
    tokens: list[int] = encoding.ids
    return tokens


def _byte_level_alphabet() -> dict[int, int]:
    """Byte-level vocabularies write the unprintable bytes, in order, as U+0100 and up."""
    unprintable = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
    return {0x100 + index: byte for index, byte in enumerate(unprintable)}
