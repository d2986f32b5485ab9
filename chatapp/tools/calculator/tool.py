from chatapp.tools.calculator.expressions import evaluate
from chatapp.tools.calculator.questions import plain_arithmetic
from chatapp.tools.steps import Step
from chatapp.tools.tool import Arguments, Outcome, Scene, Tool, function_of_one


class Calculator(Tool):
    function = function_of_one(
        "calculator", "Work out arithmetic exactly.", "expression", "Such as (3 + 4.5) * 2^10"
    )
    title = "Calculator"
    summary = "Exact arithmetic"
    tries = 2

    async def run(self, arguments: Arguments, scene: Scene) -> Outcome:
        expression = arguments["expression"].strip()
        return Outcome(f"{expression} {evaluate(expression)}")

    def arguments_in(self, scene: Scene) -> Arguments | None:
        expression = plain_arithmetic(scene.question)
        return {"expression": expression} if expression else None


def in_words(step: Step) -> str:
    """A result as the whole reply. In Markdown, asterisks would be emphasis."""
    if step.status != "complete":
        return step.result.removeprefix("Error: ")
    return step.result.replace("**", "^").replace("*", "×")
