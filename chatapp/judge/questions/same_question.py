"""Whether a saved answer to one question also answers another, which differs in a few words."""

from chatapp.judge.question import Material, Question

QUESTION = Question(
    name="same_question",
    purpose="Saved answers: rewordings",
    instruction=(
        "You compare two questions, in any language, that differ in a few words. Say yes if they "
        "mean exactly the same: the words are synonyms, or only add politeness. Say no if the "
        "words change the meaning at all: a negation, an opposite, another tense, person, thing, "
        "amount or direction, or an added condition."
    ),
    ask="Exactly the same meaning? Yes or no.",
    false_yes=0.0,
    false_no=0.5,
    caution=2.5,
    order=30,
)


def material(known: str, asked: str) -> Material:
    return {"a": known, "b": asked}
