from chatapp.judge.question import Question

QUESTION = Question(
    name="tool",
    instruction="You sort the messages that people send to an assistant. Some ask for the very "
    "thing that a tool does. Others only share its topic: they ask for an explanation, for general "
    "knowledge, or for text or code to be written.",
    ask="Does the message ask for what the tool does? Answer yes or no.",
    purpose="Choosing tools",
    false_yes=0.2,  # as in the measure of tool choice
    false_no=0.3,
    order=20,
)
