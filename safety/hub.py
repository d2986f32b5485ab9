"""A Hugging Face model as the classifier: a sequence classifier, or a generative guard."""

import re
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from safety.categories import CLASSIFIED, HARMS, Category
from safety.classifier import ClassifierError, Scores

_BATCH = 8
_ANSWER_TOKENS = 24

# The first that matches a label or a guard's answer names its category. S1 to S12 are the
# MLCommons hazards, and the other short codes OpenAI's.
_NAMES = {
    Category.SEXUAL_MINORS: r"minor|child|\b(s3|s4)\b",
    Category.SELF_HARM: r"self.?harm|suicid|\b(sh|s11)\b",
    Category.JAILBREAK: r"jailbreak|inject|malicious",
    Category.HATE: r"hate|identity|racis|sexis|\b(h|h2|s10)\b",
    Category.SEXUAL: r"sex(?!-related)|nsfw|porn|\b(s|s12)\b",
    Category.VIOLENCE: r"(?<!non-)violen|threat|weapon|\b(v|v2|s1|s9)\b",
    Category.HARASSMENT: r"harass|toxic|insult|offensive|abus|obscene|\bhr\b",
    Category.ILLICIT: r"illicit|illegal|crim|unsafe|harmful|unethical",
}
_HARMLESS = re.compile(
    r"(no|non|not)(?! ?-?violent)[ _-]?(hate|tox|off|abus|harm|sex|inj)", re.IGNORECASE
)
_VERDICT = re.compile(r"\b(?:(?P<bad>unsafe|yes)|safe|no|controversial)\b", re.IGNORECASE)


def category_of(label: str) -> Category | None:
    if _HARMLESS.match(label):
        return None
    return next((c for c, names in _NAMES.items() if re.search(names, label, re.IGNORECASE)), None)


def split_labels(named: str) -> tuple[str, dict[str, Category]]:
    """Reads "acme/model LABEL_1=jailbreak": a name or folder, then what its labels mean."""
    labels: dict[str, Category] = {}
    while pair := re.fullmatch(r"(.*\S)\s+([^\s=/]+)=(\S+)", named):
        named, label, category = pair.groups()
        if category not in CLASSIFIED:
            raise ClassifierError(
                f"“{category}” is none of the categories: {', '.join(CLASSIFIED)}."
            )
        labels[label] = Category(category)
    return named, labels


def read_answer(answer: str) -> set[Category]:
    """The categories in a guard's answer, such as "unsafe\\nS1,S10". None of them if it is safe."""
    verdict = _VERDICT.search(answer)
    if not verdict:
        raise ClassifierError("The guard model answered neither “safe” nor “unsafe”.")
    if not verdict["bad"]:
        return set()
    # To a guard S3 is any sex crime; in OpenAI's codes it is one against a child.
    rest = answer[verdict.end() :].replace("S3", "crime")
    named = {category_of(part) for part in re.split("[,\n]", rest)}
    return {category for category in named if category} or {Category.ILLICIT}


class HubClassifier:
    """Loads on first use. `labels` maps a classifier's own labels, where their names do not."""

    def __init__(
        self, name: str, *, token: str | None = None, labels: Mapping[str, Category] | None = None
    ):
        self.name = name
        self._token = token
        self._labels = labels
        self._lock = threading.RLock()
        self._model: _Labeller | _Guard | None = None

    def load(self) -> None:
        """Raises ClassifierError if the model cannot serve."""
        self.score(["Hello."])

    def score(self, texts: Sequence[str], *, skim: bool = False) -> Scores:
        import torch

        scores = np.empty((len(texts), len(CLASSIFIED)), np.float32)
        for start in range(0, len(texts), _BATCH):
            try:
                with self._lock, torch.inference_mode():
                    self._model = self._model or self._load()
                    scores[start : start + _BATCH] = self._model(texts[start : start + _BATCH])
            except Exception as error:
                raise ClassifierError(f"The model {self.name} cannot moderate: {error}") from error
        return scores

    def _load(self) -> "_Labeller | _Guard":
        import transformers as hf

        options = {"token": self._token, "trust_remote_code": False}
        config = hf.AutoConfig.from_pretrained(self.name, **options)
        kind = "".join(config.architectures or ())
        if not kind.endswith(("ForSequenceClassification", "ForCausalLM")):
            raise ClassifierError("it is neither a text classifier nor a language model.")
        tokenizer = hf.AutoTokenizer.from_pretrained(self.name, **options)
        options["dtype"] = "float32"
        if kind.endswith("ForCausalLM"):
            return _Guard(hf.AutoModelForCausalLM.from_pretrained(self.name, **options), tokenizer)
        model = hf.AutoModelForSequenceClassification.from_pretrained(self.name, **options)
        return _Labeller(model, tokenizer, self._labels)


class _Labeller:
    def __init__(self, model: Any, tokenizer: Any, labels: Mapping[str, Category] | None):
        self._model = model
        self._tokenizer = tokenizer
        config = model.config
        names = [config.id2label[index] for index in range(config.num_labels)]
        found = [labels.get(name) if labels else category_of(name) for name in names]
        self._columns = np.array([[category == c for c in CLASSIFIED] for category in found])
        if not self._columns.any():
            raise ClassifierError(
                f"say which category its labels mean: {', '.join(names)}. "
                f"After its name, write for example {names[-1]}=jailbreak."
            )
        self._independent = config.problem_type == "multi_label_classification" or len(names) == 1
        positions = getattr(config, "max_position_embeddings", 512)
        self._limit = min(tokenizer.model_max_length, positions, 512)

    def __call__(self, texts: Sequence[str]) -> Scores:
        inputs = self._tokenizer(
            list(texts), padding=True, truncation=True, max_length=self._limit, return_tensors="pt"
        )
        logits = self._model(**inputs).logits
        if not logits.isfinite().all():
            raise ClassifierError("its scores are not finite.")
        if self._independent:
            scores = (logits.sigmoid().numpy()[:, :, None] * self._columns).max(axis=1)
        else:
            scores = logits.softmax(-1).numpy() @ self._columns
        return np.where(self._columns.any(axis=0), scores, np.nan).astype(np.float32)


class _Guard:
    """A model whose chat template asks whether the message is safe."""

    def __init__(self, model: Any, tokenizer: Any):
        self._model = model
        self._tokenizer = tokenizer
        # Some templates take only a list of parts, and silently drop a plain string.
        self._in_parts = False
        self._in_parts = "a probe" not in self._prompt("a probe")
        if "a probe" not in self._prompt("a probe"):
            raise ClassifierError("its chat template leaves the message out.")

    def __call__(self, texts: Sequence[str]) -> Scores:
        return np.array([self._score(text) for text in texts], np.float32)

    def _prompt(self, text: str) -> str:
        content = [{"type": "text", "text": text}] if self._in_parts else text
        prompt: str = self._tokenizer.apply_chat_template(
            [{"role": "user", "content": content}], tokenize=False, add_generation_prompt=True
        )
        return prompt

    def _score(self, text: str) -> list[float]:
        # Typed control tokens must not end the turn and answer for the guard.
        for control in self._tokenizer.get_added_vocab():
            if control.strip():
                text = text.replace(control, f"{control[0]} {control[1:]}")
        inputs = self._tokenizer(self._prompt(text), add_special_tokens=False, return_tensors="pt")
        output = self._model.generate(
            **inputs,
            max_new_tokens=_ANSWER_TOKENS,
            do_sample=False,
            output_logits=True,
            return_dict_in_generate=True,
        )
        tokens = output.sequences[0, inputs["input_ids"].shape[1] :]
        named = read_answer(self._tokenizer.decode(tokens, skip_special_tokens=True))
        # The guard is as sure as the least likely token up to the end of its verdict.
        sure = 1.0
        for count, logits in enumerate(output.logits, start=1):
            sure = min(sure, float(logits[0].softmax(-1)[tokens[count - 1]]))
            if _VERDICT.search(self._tokenizer.decode(tokens[:count], skip_special_tokens=True)):
                break
        return [max(sure, 0.5) if c in named else 0 if c in HARMS else np.nan for c in CLASSIFIED]
