"""Checking a figure that a model gave with no working, against its own sum for the question.

That sum may be the mistake, since a model writes one for any question with a number in it.
"""

from chatapp.tools.calculator.equations import NEAR
from chatapp.tools.calculator.figures import (
    NUMERAL,
    digits,
    is_made_of,
    readings,
    states,
    values_in,
)
from chatapp.tools.calculator.terms import Term


def may_be_a_result(written: str, question: str) -> bool:
    """Not if it is near every number of the question, as one year is near another."""
    given = map(values_in, NUMERAL.findall(question))
    return not all(
        any(figure.distance_to(value) <= NEAR for figure in readings(written) for value in values)
        for values in given
    )


def is_slip(written: str, term: Term, question: str, reply: str) -> bool:
    """The sum is of the question's numbers, and its result is nearly the figure, but not quite."""
    value, given = term.number.value, _significant(question)
    uses_question = len(given & _significant(term.reading)) >= min(len(given), 2)
    is_of_question = uses_question and is_made_of(term.reading, values_in(question))
    is_new = abs(value) not in values_in(question) and not states(reply, value)
    is_near = any(figure.distance_to(value) <= NEAR for figure in readings(written))
    is_rounded = any(figure.is_round_for(value) for figure in readings(written))
    return is_of_question and is_new and is_near and not is_rounded


def is_beyond_doubt(written: str, term: Term, question: str) -> bool:
    """One operation on all of the question's numbers.

    A longer sum may be near a right answer and yet the wrong one, as simple interest is. A
    figure that is one away may count both ends, as of pages or fence posts.
    """
    count = abs(term.number.value)
    if count.denominator == 1 and values_in(written) & {count - 1, count + 1}:
        return False
    operands = [numeral for numeral in NUMERAL.findall(term.reading) if numeral != "100"]
    return len(operands) <= 2 and _significant(question) <= _significant(term.reading)


def _significant(text: str) -> set[str]:
    """17.5% and 0.175 are alike in these digits."""
    return {digits(numeral).strip("0") for numeral in NUMERAL.findall(text)}
