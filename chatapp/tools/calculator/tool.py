from fractions import Fraction

from chatapp.conversations.steps import Step
from chatapp.tools.calculator import figures
from chatapp.tools.calculator.equations import NEAR
from chatapp.tools.calculator.expressions import evaluate
from chatapp.tools.calculator.questions import plain_arithmetic
from chatapp.tools.errors import ToolError
from chatapp.tools.tool import Arguments, Tool, ToolContext, ToolOutput, function_of_one


class Calculator(Tool):
    # With no example, since a small model would copy it.
    function = function_of_one(
        "calculator",
        "Work out arithmetic exactly.",
        "expression",
        "The user's numbers, joined by arithmetic signs. No words or units.",
    )
    title = "Calculator"
    summary = "Exact arithmetic"
    tries = 2

    async def run(self, arguments: Arguments, context: ToolContext) -> ToolOutput:
        return ToolOutput(str(evaluate(arguments["expression"].strip())))

    def arguments_in(self, context: ToolContext) -> Arguments | None:
        is_picked = context.chosen_tool == self.name
        expression = plain_arithmetic(context.question, is_asked_for=is_picked)
        return {"expression": expression} if expression else None


def in_words(step: Step) -> str:
    """A result as the whole reply. In Markdown, asterisks would be emphasis."""
    return step.result.removeprefix("Error: ").replace("*", "×")


def is_stated(step: Step, reply: str) -> bool:
    """Whether a model's words give the value that the step found."""
    return figures.states(reply, _value(step))


def is_miscopied(step: Step, reply: str) -> bool:
    """Whether they give one that is nearly it, and that was not among the step's own numbers."""
    value, given = _value(step), figures.values_in(step.result)
    written = (each for n in figures.NUMERAL.findall(reply) for each in figures.readings(n))
    return any(each.value not in given and each.distance_to(value) <= NEAR for each in written)


def _value(step: Step) -> Fraction:
    """An imported step may hold anything."""
    try:
        return evaluate(str(step.arguments.get("expression")).strip()).number.value
    except ToolError:
        return Fraction(0)
