import json

from chatapp.judge.question import Material, Question
from inference.protocol import Message

_LONGEST = 300  # characters of a question that are said again


class _AfterThePrompt(Question):
    """In use it follows the reply's own prompt, so its examples are put in that form."""

    def about(self, question: str) -> str:
        return self.ask.format(question=json.dumps(question[-_LONGEST:], ensure_ascii=False))

    def messages(self, material: Material) -> list[Message]:
        passage, question = material["passage"], material["question"]
        parts = [f"<document>\n{passage}\n</document>", question, self.about(question)]
        return [Message(role="user", content="\n\n".join(parts))]


QUESTION = _AfterThePrompt(
    "answered",
    instruction="",
    ask="Is the answer to {question} given in the documents? Reply with yes or no.",
    purpose="Noticing that files do not say",
    false_yes=0.3,
    false_no=0.1,
    order=15,
)
