"""The table of actions and thresholds, and the forms that hold it."""

import json
from collections.abc import Mapping
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from unfold import widgets

from chatapp.policies.models import Policy, lines
from chatapp.web.admin.policies import choices
from safety import PRESETS, Action, Category, Rule, RulesError
from safety.categories import CLASSIFIED

_CATEGORIES = [category for category in Category if category != Category.WORD_LIST]
_NUMBERS = ("threshold", "flag_from")


class RulesTable(forms.Widget):
    template_name = "policies/rules_table.html"
    preset = "workplace"  # whose values show in the cells that are left empty

    def value_from_datadict(self, data: Mapping[str, Any], files: Any, name: str) -> Any:
        return {
            category.value: {
                part: value
                for part in ("action", *_NUMBERS)
                if (value := data.get(f"{name}-{category}-{part}", "").strip())
            }
            for category in _CATEGORIES
        }

    def value_omitted_from_data(self, data: Mapping[str, Any], files: Any, name: str) -> bool:
        return False

    def get_context(self, name: str, value: Any, attrs: dict[str, Any] | None) -> dict[str, Any]:
        rows = [
            {
                "name": f"{name}-{category}",
                "label": category.label,
                "is_scored": category in CLASSIFIED,
                "preset": _hints(self.preset, category),
                "presets": json.dumps({preset: _hints(preset, category) for preset in PRESETS}),
                "own": (value or {}).get(category, {}),
            }
            for category in _CATEGORIES
        ]
        return {
            "rows": rows,
            "actions": [action.value for action in Action],
            "input_classes": " ".join(widgets.BASE_INPUT_CLASSES),
        }


def _hints(preset: str, category: Category) -> dict[str, str]:
    """What a row's empty cells show."""
    rule = PRESETS[preset].rule(category)
    return {
        "action": f"Preset: {rule.action.value}",
        "threshold": str(rule.threshold),
        "flag_from": "" if rule.flag_from is None else str(rule.flag_from),
    }


class RulesField(forms.Field):
    widget = RulesTable

    def __init__(self) -> None:
        super().__init__(
            required=False,
            label="Categories",
            help_text="Scores run from 0 to 1. An empty cell follows the preset.",
        )

    def to_python(self, value: Any) -> dict[str, dict[str, Any]]:
        return {name: _changes(Category(name), cells) for name, cells in value.items() if cells}


def _changes(category: Category, cells: Mapping[str, str]) -> dict[str, Any]:
    try:
        numbers = {part: float(cells[part].replace(",", ".")) for part in _NUMBERS if part in cells}
        Rule(Action(cells.get("action", Action.FLAG)), **numbers)
    except RulesError as error:
        raise ValidationError(f"{category.label}: {error}") from error
    except ValueError as error:
        advice = "choose an action from the list, and give thresholds as numbers such as 0.6."
        raise ValidationError(f"{category.label}: {advice}") from error
    changes: dict[str, Any] = {**cells, **numbers}
    if changes.get("action") == Action.ALLOW:
        changes.setdefault("flag_from", None)  # or the preset would go on flagging it
    return changes


class RulesForm(forms.ModelForm):  # type: ignore[type-arg]
    overrides = RulesField()

    class Meta:
        model = Policy
        fields = ["preset", "overrides"]
        widgets = {"preset": widgets.UnfoldAdminSelectWidget}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if "overrides" in self.fields and (preset := self["preset"].value()) in PRESETS:
            self.fields["overrides"].widget.preset = preset


class PolicyForm(RulesForm):
    # Its page reads them before the transaction begins. A deletion needs only what is stored.
    models = choices.Models([], [], is_complete=False, successors={})

    local_models = choices.NamesField("")
    foreign_models = choices.NamesField("Messages to these leave Hearth.", label="External models")
    tools = choices.NamesField("Tools that a model may be given.")
    other_tools = forms.CharField(
        required=False,
        max_length=10_000,
        label="Programs' own tools",
        help_text="Those that a program may offer through the API, unless every tool is allowed. "
        "A name on each line, where * stands for anything.",
        widget=widgets.UnfoldAdminTextareaWidget({"rows": 2}),
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        choices.offer_models(self, self.models)
        choices.offer_tools(self)

    def clean(self) -> dict[str, Any]:
        super().clean()
        given = self.cleaned_data
        if "tools" in given:
            given["tools"] = "\n".join(lines(f"{given['tools']}\n{given.get('other_tools', '')}"))
        chosen = {name: given[name] for name in ("local_models", "foreign_models") if name in given}
        is_known = self.models.is_complete or not any(chosen.values())
        is_changed = not {"local_models", "foreign_models"}.isdisjoint(self.changed_data)
        if is_known and is_changed and not self.models.allowed_by(Policy(**chosen)):
            self.add_error("local_models", "Tick at least one model, or nobody here could chat.")
        return given


class WordListForm(forms.ModelForm):  # type: ignore[type-arg]
    policies = forms.ModelMultipleChoiceField(
        Policy.objects.all(),
        required=False,
        widget=widgets.UnfoldAdminCheckboxSelectMultipleWidget,
        help_text="The list does nothing until a policy has it.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.initial["policies"] = list(self.instance.policies.all())


class TrialForm(RulesForm):
    text = forms.CharField(
        required=False,
        max_length=100_000,
        label="Text to try",
        help_text="It is neither stored nor sent to a model.",
        widget=widgets.UnfoldAdminTextareaWidget({"rows": 4}),
    )
