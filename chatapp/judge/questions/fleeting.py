"""Whether a message needs a new reply each time, so that a saved one will not do."""

from chatapp.judge.question import Material, Question

_LONGEST = 300  # characters: a saved answer must not wait for a long reading

QUESTION = Question(
    name="fleeting",
    purpose="Saved answers: dates and variety",
    instruction=(
        "You decide whether a message, in any language, needs a new reply each time it is sent. "
        "Say yes if the reply depends on today's date or the time (today, tomorrow, now, how long "
        "until), or if it asks for something random, surprising or different. Say no if it asks "
        "for facts, explanations, instructions or a translation, which stay the same."
    ),
    ask="Does it depend on the date or on chance? Yes or no.",
    false_yes=0.25,
    false_no=0.1,
    order=30,
)


def material(message: str) -> Material:
    """A request is at the start or the end of a long message."""
    half = _LONGEST // 2
    is_long = len(message) > _LONGEST
    return {"message": f"{message[:half]} … {message[-half:]}" if is_long else message}
