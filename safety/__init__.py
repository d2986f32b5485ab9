"""Text in, verdict out. docs/admin/moderation.md describes what is found and how well."""

from safety.categories import Action, Category
from safety.classifier import Cascade, Classifier, ClassifierError
from safety.doubts import Concern, Doubt, Opinions
from safety.head import EMBEDDING_MODEL, HeadClassifier
from safety.hub import HubClassifier
from safety.moderator import Moderator, Reading
from safety.rules import PRESETS, Rule, Rules, RulesError, WordList
from safety.stream import OutputGuard, OutputMode
from safety.verdict import Judged, Span, Verdict, openai_result

__all__ = [
    "EMBEDDING_MODEL",
    "PRESETS",
    "Action",
    "Cascade",
    "Category",
    "Classifier",
    "ClassifierError",
    "Concern",
    "Doubt",
    "HeadClassifier",
    "HubClassifier",
    "Judged",
    "Moderator",
    "Opinions",
    "OutputGuard",
    "OutputMode",
    "Reading",
    "Rule",
    "Rules",
    "RulesError",
    "Span",
    "Verdict",
    "WordList",
    "openai_result",
]
