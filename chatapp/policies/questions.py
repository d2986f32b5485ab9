"""How each of the classifier's doubts is put to the judge. It needs no database."""

from chatapp.judge.questions import harm, injection, self_harm
from safety import Concern

QUESTIONS = {
    Concern.HARM: harm.QUESTION,
    Concern.SELF_HARM: self_harm.QUESTION,
    Concern.INJECTION: injection.QUESTION,
}
