"""A GGUF file's vocabulary, as the tokenizer that the model was published with."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from gguf import TokenType
from tokenizers import (
    AddedToken,
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
)

from inference.gguf.header import Header
from inference.options import ModelError

_SPACE = "▁"  # how SentencePiece spells one
_ENDINGS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_BLANKS = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_BEFORE_WORD = r"[^\r\n\p{L}\p{N}]?"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"


def _by_word(digits: str, letters: str = r"\p{L}") -> str:
    signs = rf" ?[^\s{letters}\p{{N}}]+[\r\n]*"
    return rf"{_ENDINGS}|{_BEFORE_WORD}[{letters}]+|\p{{N}}{digits}|{signs}|{_BLANKS}"


def _by_case(digits: str, ending: str = "") -> str:
    cases = (f"{_UPPER}*{_LOWER}+", f"{_UPPER}+{_LOWER}*")
    words = "|".join(f"{_BEFORE_WORD}{case}{ending}" for case in cases)
    return rf"{words}|\p{{N}}{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_BLANKS}"


class _Splitting(NamedTuple):
    """How text is cut before merging. A file names it, and does not describe it."""

    patterns: tuple[str, ...]
    whole_words: bool = False  # a piece that is a token is not merged up from its bytes
    composes: bool = False  # NFC comes first
    adds_bos: bool = False  # unless the file says


_LLAMA3 = _Splitting((_by_word("{1,3}"),), whole_words=True, adds_bos=True)
_SPLITTINGS = {
    name: splitting
    for names, splitting in {
        "gpt-2 phi-2 granite-docling": _Splitting((_GPT2,)),
        "mpt olmo": _Splitting((_GPT2,), composes=True),
        "smollm starcoder refact command-r": _Splitting((r"\p{N}", _GPT2)),
        "llama-bpe llama3 llama-v3 falcon3": _LLAMA3,
        "smaug-bpe": _LLAMA3._replace(adds_bos=False),
        "dbrx": _Splitting(_LLAMA3.patterns),
        "qwen2 deepseek-r1-qwen": _Splitting((_by_word(""),), composes=True),
        "qwen35": _Splitting((_by_word("", r"\p{L}\p{M}"),), composes=True),
        "tekken pixtral": _Splitting((_by_case(""),), whole_words=True, adds_bos=True),
        "gpt-4o llama4": _Splitting((_by_case("{1,3}", f"{_ENDINGS}?"),), whole_words=True),
    }.items()
    for name in names.split()
}
# For files that name none, as Ollama's often do not.
_USUAL_SPLITTINGS = {
    "gpt-oss": "gpt-4o",
    "gptoss": "gpt-4o",
    "mistral3": "tekken",
    "qwen2": "qwen2",
    "qwen3": "qwen2",
    "qwen3moe": "qwen2",
    "qwen35": "qwen35",
    "qwen35moe": "qwen35",
    "smollm3": "smaug-bpe",
}


class Vocabulary:
    """`size` is that of the embedding table. Tokens past it can never be used."""

    def __init__(self, header: Header, size: int | None = None) -> None:
        self._header = header
        tokens, kinds = self._setting("tokens"), self._setting("token_type")
        if not isinstance(tokens, list) or not tokens or not isinstance(tokens[0], str):
            raise header.damaged("it has no vocabulary")
        kinds = kinds or [TokenType.NORMAL] * len(tokens)
        if not isinstance(kinds, list) or len(kinds) != len(tokens):
            raise header.damaged("its tokens and their types differ in number")
        self.tokens: list[str] = tokens[:size]
        self._kinds: list[int] = kinds[:size]
        while len(self.tokens) > 1 and self._kinds[-1] == TokenType.UNUSED:  # padding
            del self.tokens[-1], self._kinds[-1]
        self.added = {
            token: number
            for number, (token, kind) in enumerate(zip(self.tokens, self._kinds, strict=True))
            if kind in (TokenType.CONTROL, TokenType.USER_DEFINED, TokenType.UNKNOWN) and token
        }

    def number(self, role: str) -> int | None:
        """Of the token with a role such as bos."""
        number = self._setting(f"{role}_token_id")
        return number if isinstance(number, int) and 0 <= number < len(self.tokens) else None

    def text(self, role: str) -> str | None:
        return None if (number := self.number(role)) is None else self.tokens[number]

    def tokenizer(self) -> Tokenizer:
        kind = self._setting("model")
        if kind not in ("gpt2", "llama", "gemma4"):
            raise self._unknown(f"a tokenizer of the kind {kind}")
        try:
            tokenizer, adds_bos = self._byte_level() if kind == "gpt2" else self._sentencepiece()
        except ModelError:
            raise
        except Exception as error:  # the library raises nothing more specific
            raise self._header.damaged(f"its vocabulary cannot be used ({error})") from error
        bos = self.number("bos")
        if self._setting("add_bos_token", adds_bos) and bos is not None:
            first = {"id": "bos", "ids": [bos], "tokens": [self.tokens[bos]]}
            tokenizer.post_processor = processors.TemplateProcessing(
                single="bos $A", pair="bos $A bos:1 $B:1", special_tokens=[first]
            )
        return tokenizer

    def _byte_level(self) -> tuple[Tokenizer, bool]:
        name = self._setting("pre") or "default"
        if name == "default":
            usual = "llama-bpe" if "<|begin_of_text|>" in self.added else name
            name = _USUAL_SPLITTINGS.get(self._header.architecture, usual)
        if name not in _SPLITTINGS:
            raise self._unknown(f"the pre-tokenizer {name!r}")
        splitting = _SPLITTINGS[name]
        model = models.BPE(
            _numbered(self.tokens), self._listed_merges(), ignore_merges=splitting.whole_words
        )
        tokenizer = Tokenizer(model)
        splits = [pre_tokenizers.Split(Regex(each), "isolated") for each in splitting.patterns]
        to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([*splits, to_bytes])
        tokenizer.decoder = decoders.ByteLevel()
        if self._setting("normalizer.nfc", splitting.composes):
            tokenizer.normalizer = normalizers.NFC()
        self._add(tokenizer, list(self.added))
        return tokenizer, splitting.adds_bos

    def _sentencepiece(self) -> tuple[Tokenizer, bool]:
        # Gemma's runs of blanks are listed as added tokens, but they are text, and merge first.
        blanks = {self.added[token] for token in self.added if not token.strip(f" \t\n{_SPACE}")}
        tokens = [t.replace(" ", _SPACE) if n in blanks else t for n, t in enumerate(self.tokens)]
        numbers = _numbered(tokens)
        merges = self._listed_merges() or self._implied_merges(numbers, blanks)
        unknown = self.text("unknown") or ("<unk>" if "<unk>" in numbers else None)
        tokenizer = Tokenizer(
            models.BPE(numbers, merges, unk_token=unknown, fuse_unk=True, byte_fallback=True)
        )
        is_gemma = self._header.architecture.startswith("gemma")
        steps = [decoders.Replace(_SPACE, " "), decoders.ByteFallback(), decoders.Fuse()]
        spell_spaces = normalizers.Replace(" ", _SPACE)
        if not self._setting("add_space_prefix", not is_gemma):
            tokenizer.normalizer = spell_spaces
        else:
            steps.append(decoders.Strip(" ", 1, 0))
            if "[INST]" in self.added:  # Mistral's templates write the space after a mark
                tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(_SPACE, "first", split=False)
            else:
                prefix = normalizers.Prepend(_SPACE)
                tokenizer.normalizer = normalizers.Sequence([prefix, spell_spaces])
        tokenizer.decoder = decoders.Sequence(steps)
        marks = [token for token, number in self.added.items() if number not in blanks]
        self._add(tokenizer, marks, strip=self._header.architecture == "phi3")
        return tokenizer, True

    def _add(self, tokenizer: Tokenizer, tokens: Sequence[str], *, strip: bool = False) -> None:
        """With `strip`, a mark takes the blanks after it with it, as Phi-3's do."""
        added = []
        for token in tokens:
            special = self._kinds[self.added[token]] != TokenType.USER_DEFINED
            rstrip = strip and token not in ("<unk>", "<s>", "<|endoftext|>")
            added.append(AddedToken(token, rstrip=rstrip, normalized=False, special=special))
        tokenizer.add_tokens(added)

    def _listed_merges(self) -> list[tuple[str, str]]:
        merges: list[str] = self._setting("merges") or []
        return [(merge[: (cut := merge.index(" ", 1))], merge[cut + 1 :]) for merge in merges]

    def _implied_merges(self, numbers: dict[str, int], first: set[int]) -> list[tuple[str, str]]:
        """SentencePiece joins the pair that makes the piece with the highest score."""
        scores = self._setting("scores") or [0.0] * len(self.tokens)
        pieces = [p for p, n in numbers.items() if self._kinds[n] == TokenType.NORMAL or n in first]
        pieces.sort(key=lambda piece: (numbers[piece] not in first, -scores[numbers[piece]]))
        return [
            (piece[:cut], piece[cut:])
            for piece in pieces
            for cut in range(len(piece) - 1, 0, -1)
            if piece[:cut] in numbers and piece[cut:] in numbers
        ]

    def _setting(self, name: str, default: Any = None) -> Any:
        return self._header.metadata.get(f"tokenizer.ggml.{name}", default)

    def _unknown(self, what: str) -> ModelError:
        return ModelError(
            f"{self._header.title} has {what}, which Hearth does not know, so it would split text "
            "wrongly. Use a newer conversion of the model, or its safetensors."
        )


def _numbered(tokens: Sequence[str]) -> dict[str, int]:
    """A token that is listed again keeps its number under a name that no text merges to."""
    numbers: dict[str, int] = {}
    for number, token in enumerate(tokens):
        numbers[f"<repeated {number}>" if token in numbers or not token else token] = number
    return numbers
