"""Trains the moderation head, and measures it on text that it was not trained on.

The embedding is centred, and shrunk where a sentence differs from its translation. The head
averages a small network on it with a linear model of hashed words and pairs, and adds a kernel term
whose landmarks are the OpenAI rows and our own texts. Platt scaling on three folds calibrates each
category. Scores are probabilities for the training mix, a quarter of which is harmful; in everyday
chat harm is far rarer.

In the OpenAI rows, a missing label is read as harmless.
"""
