from chatapp.judge.question import Question

QUESTION = Question(
    "support",
    instruction=(
        "You check claims against a source, in any language. Say yes if the source states what the "
        "claim says, in the same or other words, or in translation. Say no if the source says the "
        "opposite, gives another number, date or name, is about something else, or does not say. "
        "A claim may be a question with its answer. Use only the source. Reply with yes or no."
    ),
    ask="Does the source support the claim?",
    purpose="Citations",
    false_yes=0,
    false_no=0.25,
    order=20,
)
