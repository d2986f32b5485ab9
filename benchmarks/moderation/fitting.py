"""Fits the head's weights, and calibrates them on examples that each fit has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from benchmarks.moderation.sources import FOLDS, Example
from safety.categories import CLASSIFIED, HARMS
from safety.head import BUCKETS, Embed, Floats, HeadWeights, Lexicon, buckets, coarseness, nearness

UNITS = 256
EPOCHS = 10
BATCH = 256
DROPOUT = 0.2
WORD_RATE = 0.02
WORD_DECAY = 0.3
WORD_SHARE = 0.5
# In calibration a missed harm counts as so many false alarms, which sets the scores' base rate.
HARM_WEIGHT = 1.25
ALARM_RECALL = 0.96
LANDMARK_SOURCE = "openai"
LANDMARK_PULL = 3.0
LANDMARK_RIDGE = 0.5
COARSE_PRIOR = 0.1
COARSE_SCALE = 0.2  # beside an embedding of length one
# Text most like what people send counts for more; noisy or repetitive labels count for less.
SOURCE_WEIGHTS = {
    "openai": 4.0,
    "notinject": 3.0,
    "tasks": 2.0,
    "hatecheck": 0.25,
    "surge": 0.4,
    "tweets": 0.5,
    "forum": 0.5,
    "written": 1.5,
}

(_CONSTANT,) = buckets("")


@dataclass(frozen=True)
class Table:
    """Examples as arrays, a row each."""

    lexicon: Lexicon
    texts: list[str]
    vectors: Floats
    coarse: Floats
    hashed: list[list[int]]
    labels: Floats  # [rows, CLASSIFIED]
    known: Floats  # [rows, CLASSIFIED]
    weights: Floats
    folds: NDArray[np.int64]
    is_landmark: NDArray[np.bool_]

    @classmethod
    def of(cls, examples: Sequence[Example], embed: Embed, lexicon: Lexicon) -> "Table":
        texts = [example.window for example in examples]
        return cls(
            lexicon,
            texts,
            embed(texts),
            coarseness(texts, lexicon),
            [buckets(text) for text in texts],
            np.array([[c in e.labels for c in CLASSIFIED] for e in examples], np.float32),
            np.array([[c not in e.unknown for c in CLASSIFIED] for e in examples], np.float32),
            np.array([SOURCE_WEIGHTS.get(e.source, 1) for e in examples], np.float32),
            np.array([example.fold for example in examples]),
            np.array([example.source == LANDMARK_SOURCE for example in examples]),
        )


class _Network(nn.Module):
    def __init__(self, dimensions: int):
        super().__init__()
        self.scale = dimensions**0.5
        self.hidden = nn.Linear(dimensions, UNITS)
        self.output = nn.Linear(UNITS, len(CLASSIFIED))
        self.words = nn.Parameter(torch.zeros(BUCKETS, len(CLASSIFIED)))
        self.alarm = nn.Parameter(torch.zeros(BUCKETS, 1))
        nn.init.constant_(self.output.bias, -3)

    def forward(self, vectors: Tensor, hashed: list[list[int]]) -> tuple[Tensor, Tensor, Tensor]:
        """Logits from the embedding, logits from the words, and the alarm's."""
        hidden = F.relu(self.hidden(F.dropout(vectors * self.scale, DROPOUT)))
        lengths = [len(row) for row in hashed]
        flat = torch.from_numpy(np.fromiter(chain.from_iterable(hashed), np.int64))
        offsets = torch.tensor([0, *accumulate(lengths[:-1])])
        words = F.embedding_bag(flat, self.words, offsets, mode="sum")
        return (
            self.output(F.dropout(hidden, 0.5)),
            words / torch.tensor(lengths).sqrt()[:, None],
            F.embedding_bag(flat, self.alarm, offsets, mode="sum")[:, 0] - 3,
        )

    def weights(self, table: Table, rows: NDArray[np.intp]) -> HeadWeights:
        landmarks, pull, coarse = _landmarks(table, rows[table.is_landmark[rows]])
        scales = np.full((self.hidden.in_features, 1), self.scale, np.float32)
        scales[-len(coarse) :] *= COARSE_SCALE
        arrays = {name: tensor.numpy() for name, tensor in self.state_dict().items()}
        # The two halves were trained apart, so their mean is the estimate.
        return HeadWeights(
            hidden=arrays["hidden.weight"].T * scales,
            hidden_bias=arrays["hidden.bias"],
            output=arrays["output.weight"].T / 2,
            words=arrays["words"] * np.float32(WORD_SHARE / 2),
            bias=arrays["output.bias"] / 2,
            landmarks=landmarks,
            pull=pull,
            lexicon=table.lexicon,
            coarse=coarse,
            alarm=arrays["alarm"][:, 0],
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
    network = _Network(inputs.shape[1])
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
        vectors, labels, known, weights = (
            torch.from_numpy(array[batch])
            for array in (inputs, table.labels, table.known, table.weights)
        )
        meaning, words, alarm = network(vectors, [table.hashed[row] for row in batch])
        loss = _loss(meaning, labels, known) + _loss(words, labels, known)
        loss += F.binary_cross_entropy_with_logits(alarm, labels.amax(1), reduction="none")
        optimizer.zero_grad()
        (loss * weights).mean().backward()
        optimizer.step()
        # No word may count against the alarm, or padding a sentence with it would silence it.
        network.alarm.data.clamp_(min=0)
        network.alarm.data[_CONSTANT] = 0
    return network.weights(table, rows)


def _landmarks(table: Table, rows: NDArray[np.intp]) -> tuple[Floats, Floats, Floats]:
    """Kernel ridge regression on the few, subtle examples that the network learns too coarsely."""
    vectors, harmful = table.vectors[rows], table.labels[rows, : len(HARMS)].max(axis=1)
    coarse = table.coarse[rows]
    kernel = nearness(vectors, vectors) + COARSE_PRIOR * coarse @ coarse.T
    dual = np.linalg.solve(kernel + LANDMARK_RIDGE * np.eye(len(rows)), harmful - harmful.mean())
    pull = np.outer(LANDMARK_PULL * dual, [c in HARMS for c in CLASSIFIED]).astype(np.float32)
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
        logits[rows] = head.logits(table.vectors[rows], [table.texts[row] for row in rows])
        alarms[rows] = [head.alarm[table.hashed[row]].sum() for row in rows]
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
