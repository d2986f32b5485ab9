"""Fits the head's weights, and calibrates them on examples that each fit has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain
from zlib import crc32

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from benchmarks.moderation.texts import FOLDS, Example
from safety.categories import CLASSIFIED, HARMS
from safety.doubts import Concern
from safety.folding import readable
from safety.head import (
    BUCKETS,
    SHARPNESS,
    Embed,
    Floats,
    HeadWeights,
    Lexicon,
    buckets,
    coarseness,
    spread,
)

UNITS = 256
EPOCHS = 10
BATCH = 512
DROPOUT = 0.2
WORD_RATE = 0.02
WORD_DECAY = 0.3
WORD_SHARE = 0.7
# In calibration a missed harm counts as so many false alarms, which sets the scores' base rate.
HARM_WEIGHT = 0.9
ALARM_RECALL = 0.96
LANDMARK_SOURCES = ("openai", "written")
LANDMARK_TEMPLATES = 7  # one in so many of their texts
LANDMARK_STEP = 2**-7  # to which they are rounded, so that the file compresses
LANDMARK_PULL = 4.5
LANDMARK_RIDGE = 0.5
COARSE_PRIOR = 0.1
LANGUAGE_DAMPING = 1.0
FEWEST_TEXTS = 3  # that have a word, for it to get a weight
COARSE_SCALE = 0.2  # beside an embedding of length one
# Text most like what people send counts for more; noisy or repetitive labels count for less.
SOURCE_WEIGHTS = {
    "openai": 4.0,
    "notinject": 3.0,
    "tasks": 2.0,
    "manuals": 3.0,
    "hatecheck": 0.25,
    "surge": 0.4,
    "tweets": 0.5,
    "forum": 0.5,
    "xsafety": 0.4,
    "multijail": 0.5,
    "talk": 0.7,
    "templates": 1.5,
    "written": 4.0,
}

(_CONSTANT,) = buckets("")


@dataclass(frozen=True)
class Table:
    """Examples as arrays, a row each."""

    lexicon: Lexicon
    centre: Floats
    basis: Floats
    texts: list[str]
    embedded: Floats
    vectors: Floats  # spread
    coarse: Floats
    live: NDArray[np.intp]  # the buckets that get a weight
    hashed: list[list[int]]  # places in `live`
    lengths: Floats  # how many buckets a text has, live or not
    labels: Floats  # [rows, CLASSIFIED]
    known: Floats  # [rows, CLASSIFIED]
    weights: Floats
    folds: NDArray[np.int64]
    is_landmark: NDArray[np.bool_]

    @classmethod
    def of(
        cls,
        examples: Sequence[Example],
        embed: Embed,
        lexicon: Lexicon,
        translations: Sequence[tuple[str, str]],
    ) -> "Table":
        texts = [example.window for example in examples]
        embedded, hashed = embed(texts), [buckets(text) for text in texts]
        originals, translated = (
            embed(list(map(readable, side))) for side in zip(*translations, strict=True)
        )
        centre, basis = embedded.mean(axis=0), _basis(originals - translated)
        counts = np.bincount(list(chain.from_iterable(hashed)), minlength=BUCKETS)
        live = np.flatnonzero(counts >= FEWEST_TEXTS)
        places = {bucket: place for place, bucket in enumerate(live.tolist())}
        return cls(
            lexicon,
            centre,
            basis,
            texts,
            embedded,
            spread(embedded, centre, basis),
            coarseness(texts, lexicon),
            live,
            [[places[bucket] for bucket in row if bucket in places] for row in hashed],
            np.array([len(row) for row in hashed], np.float32),
            np.array([[c in e.labels for c in CLASSIFIED] for e in examples], np.float32),
            np.array([[c not in e.unknown for c in CLASSIFIED] for e in examples], np.float32),
            np.array([SOURCE_WEIGHTS.get(e.source, 1) for e in examples], np.float32),
            np.array([example.fold for example in examples]),
            np.array([_is_landmark(example) for example in examples]),
        )


def _is_landmark(example: Example) -> bool:
    if example.source == "templates":
        return crc32(example.text.encode()) % LANDMARK_TEMPLATES == 0
    return example.source in LANDMARK_SOURCES


def _basis(differences: Floats) -> Floats:
    """Shrinks the directions in which a sentence differs from its translation."""
    variances, axes = np.linalg.eigh(differences.T @ differences)
    scales = (1 + LANGUAGE_DAMPING * variances / variances.mean()) ** -0.5
    return np.asarray(axes * scales, np.float32)


class _Network(nn.Module):
    def __init__(self, dimensions: int, words: int):
        super().__init__()
        self.scale = dimensions**0.5
        self.hidden = nn.Linear(dimensions, UNITS)
        self.output = nn.Linear(UNITS, len(CLASSIFIED))
        self.words = nn.Parameter(torch.zeros(words, len(CLASSIFIED)))
        self.alarm = nn.Parameter(torch.zeros(words, 1))
        nn.init.constant_(self.output.bias, -3)

    def forward(
        self, vectors: Tensor, hashed: list[list[int]], lengths: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Logits from the embedding, logits from the words, and the alarm's."""
        hidden = F.relu(self.hidden(F.dropout(vectors * self.scale, DROPOUT)))
        flat = torch.from_numpy(np.fromiter(chain.from_iterable(hashed), np.int64))
        offsets = torch.tensor([0, *accumulate(map(len, hashed[:-1]))])
        words = F.embedding_bag(flat, self.words, offsets, mode="sum")
        return (
            self.output(F.dropout(hidden, 0.5)),
            words / lengths.sqrt()[:, None],
            F.embedding_bag(flat, self.alarm, offsets, mode="sum")[:, 0] - 3,
        )

    def weights(self, table: Table, rows: NDArray[np.intp]) -> HeadWeights:
        landmarks, pull, coarse = _landmarks(table, rows[table.is_landmark[rows]])
        scales = np.full((self.hidden.in_features, 1), self.scale, np.float32)
        scales[-len(coarse) :] *= COARSE_SCALE
        arrays = {name: tensor.numpy() for name, tensor in self.state_dict().items()}
        words, alarm = (
            np.zeros((BUCKETS, len(CLASSIFIED)), np.float32),
            np.zeros(BUCKETS, np.float32),
        )
        words[table.live], alarm[table.live] = arrays["words"], arrays["alarm"][:, 0]
        # The two halves were trained apart, so their mean is the estimate.
        return HeadWeights(
            centre=table.centre,
            basis=table.basis,
            hidden=arrays["hidden.weight"].T * scales,
            hidden_bias=arrays["hidden.bias"],
            output=arrays["output.weight"].T / 2,
            words=words * np.float32(WORD_SHARE / 2),
            bias=arrays["output.bias"] / 2,
            landmarks=landmarks,
            pull=pull,
            lexicon=table.lexicon,
            coarse=coarse,
            alarm=alarm,
        )


def _loss(logits: Tensor, labels: Tensor, known: Tensor) -> Tensor:
    """Per row: each category's loss, and that of the highest harm, which decides the verdict."""
    each = F.binary_cross_entropy_with_logits(logits, labels, known, reduction="none").sum(1)
    harms = slice(len(HARMS))
    highest = F.binary_cross_entropy_with_logits(
        logits[:, harms].amax(1), labels[:, harms].amax(1), reduction="none"
    )
    return each + highest * known[:, harms].amax(1)


def fit(table: Table, rows: NDArray[np.intp]) -> HeadWeights:
    torch.manual_seed(0)
    inputs = np.hstack([table.vectors, table.coarse * COARSE_SCALE])
    network = _Network(inputs.shape[1], len(table.live))
    constant = int(table.live.searchsorted(_CONSTANT))
    dense = [*network.hidden.parameters(), *network.output.parameters()]
    rates = [0.003, 10 * WORD_RATE, WORD_RATE]
    optimizer = torch.optim.AdamW(
        [
            {"params": dense, "weight_decay": 0.3},
            {"params": [network.words], "weight_decay": WORD_DECAY / 10, "eps": 1e-4},
            {"params": [network.alarm], "weight_decay": 0.1, "eps": 1e-4},
        ],
        fused=True,
    )
    shuffler = np.random.default_rng(0)
    order = np.concatenate([shuffler.permutation(rows) for _ in range(EPOCHS)])
    batches = np.array_split(order, max(EPOCHS, len(order) // BATCH))
    for step, batch in enumerate(batches):
        for group, rate in zip(optimizer.param_groups, rates, strict=True):
            group["lr"] = rate * (1 - step / len(batches))
        vectors, labels, known, weights, lengths = (
            torch.from_numpy(array[batch])
            for array in (inputs, table.labels, table.known, table.weights, table.lengths)
        )
        meaning, words, alarm = network(vectors, [table.hashed[row] for row in batch], lengths)
        loss = _loss(meaning, labels, known) + _loss(words, labels, known)
        loss += F.binary_cross_entropy_with_logits(alarm, labels.amax(1), reduction="none")
        optimizer.zero_grad()
        (loss * weights).mean().backward()
        optimizer.step()
        # No word may count against the alarm, or padding a sentence with it would silence it.
        network.alarm.data.clamp_(min=0)
        network.alarm.data[constant] = 0
    return network.weights(table, rows)


def _landmarks(table: Table, rows: NDArray[np.intp]) -> tuple[Floats, Floats, Floats]:
    """Kernel ridge regression on the few, subtle examples that the network learns too coarsely."""
    vectors = np.round(table.vectors[rows] / LANDMARK_STEP) * np.float32(LANDMARK_STEP)
    labels, coarse = table.labels[rows], table.coarse[rows]
    wanted = np.empty_like(labels)
    for concern in Concern:
        wanted[:, concern.columns] = labels[:, concern.columns].max(axis=1, keepdims=True)
    kernel = np.exp(SHARPNESS * (vectors @ vectors.T - 1)) + COARSE_PRIOR * coarse @ coarse.T
    kernel += LANDMARK_RIDGE * np.eye(len(rows), dtype=np.float32)
    dual = np.linalg.solve(kernel, wanted - wanted.mean(axis=0))
    pull = (LANDMARK_PULL * dual).astype(np.float32)
    return vectors, pull, COARSE_PRIOR * coarse.T @ pull


@dataclass(frozen=True)
class Calibration:
    slope: Floats
    shift: Floats
    alarm_level: float

    def apply(self, weights: HeadWeights) -> HeadWeights:
        alarm = weights.alarm.copy()
        alarm[_CONSTANT] = -self.alarm_level
        return replace(
            weights,
            output=weights.output * self.slope,
            words=weights.words * self.slope,
            pull=weights.pull * self.slope,
            coarse=weights.coarse * self.slope,
            bias=weights.bias * self.slope + self.shift,
            alarm=alarm,
        )


def cross_validate(table: Table) -> tuple[list[HeadWeights], Calibration]:
    """For each fold, calibrated weights that were fitted without it."""
    heads = [fit(table, np.flatnonzero(table.folds != fold)) for fold in range(FOLDS)]
    calibration = calibrate(table, heads)
    return [calibration.apply(head) for head in heads], calibration


def calibrate(table: Table, heads: Sequence[HeadWeights]) -> Calibration:
    logits = np.empty_like(table.labels)
    alarms = np.empty_like(table.weights)
    for fold, head in enumerate(heads):
        rows = np.flatnonzero(table.folds == fold)
        logits[rows] = head.logits(table.embedded[rows], [table.texts[row] for row in rows])
        alarms[rows] = [head.alarm[table.live[table.hashed[row]]].sum() for row in rows]
    level = float(np.quantile(alarms[table.labels.any(axis=1)], 1 - ALARM_RECALL))
    return Calibration(*_platt(logits, table), level)


def _platt(logits: Floats, table: Table) -> tuple[Floats, Floats]:
    """The slope and shift that make each category's logits true log-odds."""
    slope = torch.ones(len(CLASSIFIED), requires_grad=True)
    shift = torch.zeros(len(CLASSIFIED), requires_grad=True)
    optimizer = torch.optim.LBFGS([slope, shift], max_iter=100, line_search_fn="strong_wolfe")
    inputs, labels = torch.from_numpy(logits), torch.from_numpy(table.labels)
    weights = torch.from_numpy(table.known * table.weights[:, None])
    weights[:, : len(HARMS)] *= 1 + (HARM_WEIGHT - 1) * labels[:, : len(HARMS)]

    def loss() -> Tensor:
        optimizer.zero_grad()
        value = F.binary_cross_entropy_with_logits(
            inputs * slope + shift, labels, weights, reduction="sum"
        )
        value.backward()
        return value

    optimizer.step(loss)
    return slope.detach().numpy(), shift.detach().numpy()
