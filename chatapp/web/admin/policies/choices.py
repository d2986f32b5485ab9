"""The models and tools that a policy allows, as boxes to tick. It stores a name on each line."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from django import forms
from unfold import widgets

from chatapp.catalog import cards
from chatapp.catalog.models import BUILT_IN, Entry
from chatapp.llm import engine
from chatapp.policies.models import Policy, is_listed, lines, spelled_out
from chatapp.tools.calculator.tool import Calculator
from chatapp.tools.interpreter import Interpreter
from chatapp.tools.models import McpServer
from chatapp.tools.web.tools import PageReader, Search
from inference.client import EngineError

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Models:
    local: list[str]
    external: list[str]
    is_complete: bool  # False while the engine cannot say which are its own
    successors: Mapping[str, str]  # by the name of a former default

    @classmethod
    def read(cls) -> Self:
        """It asks the engine, so call it outside a transaction."""
        kinds = {str(entry): entry.kind == Entry.Kind.EXTERNAL for entry in Entry.objects.all()}
        successors = {}
        try:
            catalog = engine.run(lambda _: cards.read())
        except EngineError as error:
            logger.info("A policy's page lists only the models that were known before: %s", error)
            is_complete = False
        else:
            is_complete = catalog.outage is None
            kinds |= {each.card.id: each.card.external for each in catalog.listings}
            successors = {
                former: each.card.id
                for each in catalog.listings
                for former in each.card.traits.replaces
                if former not in kinds
            }
        kinds.pop(BUILT_IN, None)  # the engine's row, before it has been named
        local = sorted(name for name, external in kinds.items() if not external)
        return cls(local, sorted(kinds.keys() - set(local)), is_complete, successors)

    @property
    def names(self) -> list[str]:
        return [*self.local, *self.external]

    def allowed_by(self, policy: Policy) -> list[str]:
        return [
            name
            for name in self.names
            if policy.allows_model(
                name,
                external=name in self.external,
                among=self.names,
                replaces=[old for old, new in self.successors.items() if new == name],
            )
        ]


class NamesField(forms.MultipleChoiceField):
    widget = widgets.UnfoldAdminCheckboxSelectMultipleWidget

    def __init__(self, help_text: str, label: str | None = None) -> None:
        gone = {"invalid_choice": "%(value)s is not on the list. It may have just been removed."}
        super().__init__(required=False, label=label, help_text=help_text, error_messages=gone)

    def clean(self, value: Any) -> str:
        return "\n".join(super().clean(value))


def offer_models(form: "forms.ModelForm[Policy]", models: Models) -> None:
    for field, names, everything in (
        ("local_models", models.local, "Every local model, also those added later"),
        ("foreign_models", models.external, "Every external model, also those added later"),
    ):
        successors = models.successors if field == "local_models" else {}
        stored = spelled_out(lines(getattr(form.instance, field)), [*models.names, *successors])
        stored = list(dict.fromkeys(successors.get(entry, entry) for entry in stored))
        _offer(form, field, everything, {name: name for name in names}, stored)


def offer_tools(form: "forms.ModelForm[Policy]") -> None:
    """Also those that are switched off, which a policy may allow ahead of time."""
    known = {
        tool.function.name: tool.title for tool in (Calculator, Interpreter, Search, PageReader)
    }
    for server in McpServer.objects.order_by("name").prefetch_related("tools"):
        known[f"{server.name}__*"] = f"Every tool of {server.name}"
        known |= {tool.wire_name: f"{server.name}: {tool.title}" for tool in server.tools.all()}
    stored = lines(form.instance.tools)
    _offer(form, "tools", "Every tool", known, [e for e in stored if e == "*" or e in known])
    form.initial["other_tools"] = "\n".join(e for e in stored if e != "*" and e not in known)


def _offer(
    form: "forms.ModelForm[Policy]",
    name: str,
    everything: str,
    known: Mapping[str, str],
    stored: list[str],
) -> None:
    """What is stored stays on offer, so that saving the page never changes its meaning."""
    field, choices = form.fields[name], {"*": everything, **known}
    assert isinstance(field, NamesField)
    others = {entry: _described(entry, known) for entry in stored if entry not in choices}
    field.choices = list((choices | others).items())
    form.initial[name] = stored


def _described(entry: str, known: Iterable[str]) -> str:
    matched = [name for name in known if is_listed(name, [entry])]
    return f"{entry} (now {', '.join(matched) or 'no model'})"
