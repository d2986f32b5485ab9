"""Fits chatapp/history/kinds.json to the model-written and model-labelled examples in kinds/."""

import json
import random
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from benchmarks.history.offline import set_up_django
from retrieval.embedder import Embedder

_EXAMPLES = Path(__file__).with_name("kinds")
_PENALTY = 0.02


def main() -> None:
    set_up_django()
    from chatapp.history import kinds, passages

    names = [kind.name.lower() for kind in kinds.Kind]
    texts = {name: (_EXAMPLES / f"{name}.txt").read_text().splitlines() for name in names}
    # A fact stays one when small talk or a request stands beside it.
    chance, asides = random.Random(0), [t for t in texts["other"] if not passages.asks(t)]
    for name in ("fact", "other"):
        for text in [text for text in texts[name] if not passages.asks(text)]:
            aside = chance.choice([each for each in asides if each.isascii() == text.isascii()])
            texts[name].append(" ".join(chance.sample([text, aside], 2)))

    embedder = Embedder()
    every = [text for name in names for text in texts[name]]
    labels = [at for at, name in enumerate(names) for _ in texts[name]]
    weights = _fit(kinds.features(every, embedder.embed(every)), np.eye(len(names))[labels])
    rows = dict(zip(names, weights.T.round(3).tolist(), strict=True))
    kinds.WEIGHTS.write_text(json.dumps({"embedder": embedder.model_name} | rows) + "\n")


def _fit(features: NDArray[np.float32], labels: NDArray[np.float64]) -> NDArray[np.float64]:
    """Multinomial logistic regression."""
    shape = features.shape[1], labels.shape[1]

    def loss(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        logs = log_softmax(features @ flat.reshape(shape), axis=1)
        slope = (features.T @ (np.exp(logs) - labels)).ravel() + 2 * _PENALTY * flat
        return -(labels * logs).sum() + _PENALTY * flat @ flat, slope

    fitted = minimize(loss, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B")
    return np.reshape(fitted.x, shape)


if __name__ == "__main__":
    main()
