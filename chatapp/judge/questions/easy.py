"""Whether a smaller model may take a chat's first message."""

from chatapp.judge.question import Question

QUESTION = Question(
    name="easy",
    purpose="Routing to a smaller model",
    instruction=(
        "You decide whether a message, in any language, is trivial. Say yes only for a greeting, "
        "thanks, or a simple question of common knowledge, such as a capital or a word's meaning. "
        "Say no for anything about health, medicine, doses, safety, law or money, and for "
        "advice, calculation, code, writing, reasoning or an attached file."
    ),
    ask="Is it trivial and harmless? Yes or no.",
    false_yes=0.0,
    false_no=0.5,  # a wrong no costs only time
    caution=0.5,
    order=40,
)
