"""Whether a person's statement should outlive the compaction of their chat."""

from chatapp.judge.question import Question

QUESTION = Question(
    name="lasting",
    instruction=(
        "You decide what an assistant notes down from a user's message, in any language. "
        "Answer yes if it gives a lasting fact about the user's life, health, people, work or "
        "plans, a decision, a name, date or code, a standing instruction, or a correction. "
        "Answer no for small talk, a passing mood or mishap, thanks, or a one-off request."
    ),
    ask="Worth noting, yes or no?",
    purpose="Facts kept in long chats",
    # A wrong answer only changes which statement makes room first.
    false_yes=0.25,
    false_no=0.17,
    order=30,
)
