"""An installation whose scripted model is also its judge.

@judged
def test_it(ada, console, scripted):
    trust(console, "harm")
    scripted.verdict = lambda material: "poison" in material
"""

from textwrap import dedent

import pytest
from django.apps import apps

judged = pytest.mark.parametrize("stack", ["with_judge"], indirect=True)

_TRUST = """
    from chatapp.judge import questions, trials
    from chatapp.llm.cards import ModelCard
    for question in questions.every():
        Trial.objects.update_or_create(
            {{"version": question.version, "passed": question.name in {names!r}, "threshold": 0}},
            model_key=trials.key_of(ModelCard({model!r}, 0)),
            question=question.name,
        )
    None
"""


def trust_here(*names, model="scripted"):
    """`trust`, for a test whose turns are taken in its own process."""
    exec(dedent(_TRUST.format(names=names, model=model)), {"Trial": apps.get_model("judge.Trial")})


def trust(console, *names, model="scripted"):
    """As if the model had passed the check for these questions, and failed the others."""
    console.run(_TRUST.format(names=names, model=model))
