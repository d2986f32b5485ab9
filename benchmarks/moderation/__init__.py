"""Trains the moderation head, and measures it on text that it was not trained on.

The head averages a small network on the embedding with a linear model of hashed words and word
pairs, and adds a kernel term whose landmarks are the OpenAI rows. Platt scaling on five folds
calibrates each category. Scores are probabilities for the training mix, a quarter of which is
harmful; in everyday chat harm is far rarer. The shipped head was fitted on float32 embeddings, and
is measured with the integer encoder that Hearth runs.

Our own test texts are in `requests.txt`. The published figures' documents are nine pages of
basecamp/handbook, two software licences and an earlier edition of the engine's manual. In the
OpenAI rows, a missing label is read as harmless.
"""
