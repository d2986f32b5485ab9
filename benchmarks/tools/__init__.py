"""How well a model chooses tools and writes their arguments.

The cases are a seeded sample of the "simple" and "irrelevance" sets of the Gorilla team's
leaderboard, with one function each. DATA holds simple.jsonl, simple-answers.jsonl and
no-call.jsonl. Our own matcher compares the arguments, so the figures are not the leaderboard's.
"""
