"""Questions with known answers, one on a line: `question | answer | another right answer`."""

import re
from dataclasses import dataclass

MAX_QUESTIONS = 100

SHIPPED = """\
What is the capital of France? | Paris
What is the capital of Japan? | Tokyo
Which planet is known as the Red Planet? | Mars
Which is the largest ocean on Earth? | Pacific
Who wrote Romeo and Juliet? | Shakespeare
What is the chemical formula of water? | H2O | H₂O
How many days are there in a week? | 7 | seven
What is 12 + 7? | 19 | nineteen
What is 6 times 8? | 48 | forty-eight
What is the opposite of hot? | cold
Which month comes after March? | April
Which keyword defines a function in Python? | def
"""


@dataclass(frozen=True)
class Question:
    text: str
    answers: tuple[str, ...]

    def is_answered_by(self, reply: str) -> bool:
        """Whether it holds an answer as a whole word or number, in any case."""
        said = reply.rpartition("</think>")[2].casefold()
        return any(
            re.search(rf"(?<![a-z\d])(?<!\d[.,]){re.escape(answer)}(?![a-z\d]|[.,]\d)", said)
            for answer in map(str.casefold, self.answers)
        )


def parse(text: str) -> list[Question]:
    """Raises ValueError, which names the line."""
    questions = []
    for number, line in enumerate(text.lstrip("\ufeff").splitlines(), 1):
        question, *answers = (part.strip() for part in line.split("|"))
        if question and any(answers):
            questions.append(Question(question, tuple(filter(None, answers))))
        elif line.strip():
            raise ValueError(f"Line {number} needs a question, then | and its answer.")
    if len(questions) > MAX_QUESTIONS:
        raise ValueError(f"There are {len(questions)} questions, and the most is {MAX_QUESTIONS}.")
    return questions
