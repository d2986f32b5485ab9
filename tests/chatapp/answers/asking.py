from chatapp.llm import embedder

QUESTION = "How do I reset my password?"
REWORDED = "How can I reset my password?"
SYNONYMS = ("How do I restart my router?", "How do I reboot my router?")
SIMILAR = "What are the steps to reset my password?"


def opens(person, question=QUESTION, **settings):
    """The reply to the first message of a new conversation."""
    embedder.default.embed([])
    person.chat = person.call("POST", "conversations")["id"]
    return person.ask(question, **settings)


def draft_of(turn):
    return turn.get("prediction", {}).get("content")


def is_hit(reply):
    return reply["trace"]["from_cache"]
