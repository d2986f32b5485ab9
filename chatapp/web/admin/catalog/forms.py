"""Adding and changing models."""

import asyncio
import re
from typing import Any

from django import forms
from django.db import transaction

from chatapp.accounts.sealing import seal
from chatapp.catalog.cards import secret_of
from chatapp.catalog.models import BUILT_IN, Entry, MemoryBudget
from chatapp.web.panel.forms import PageForm, secret_field, web_address
from inference.client import EngineClient, EngineError
from inference.protocol import ModelCard

_NAME = re.compile(r"\w[\w./:@+ -]{0,199}")
_ROUTING = ["is_offered", "is_default", "is_watched", "fallback", "patience", "timeout", "easy"]
_HELP = {
    "name": "What people, policies and the API call it. Empty takes the name above.",
    "is_offered": "Off hides it from the picker and the API. It can still stand in for another.",
    "fallback": "Answers when this model is down or overloaded, if the person's policy allows it.",
    "patience": "A reply that has no first word by then goes to the fallback.",
    "timeout": "Empty is 120. Allow more for a model that thinks for minutes without a word.",
    "easy": "A smaller model, for a chat whose first message the judge finds trivial.",
}


class RoutingForm(PageForm):
    """All that can be set of the engine's own model."""

    class Meta:
        model = Entry
        fields = _ROUTING
        help_texts = _HELP

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        others = Entry.objects.exclude(pk=self.instance.pk).order_by("kind", "name")
        for field in self.fields.values():
            if isinstance(field, forms.ModelChoiceField):
                field.empty_label, field.queryset = "None", others

    @transaction.atomic
    def save(self, commit: bool = True) -> Any:
        if self.instance.is_default:
            Entry.objects.exclude(pk=self.instance.pk).update(is_default=False)
        return super().save(commit)


class _AddedForm(RoutingForm):
    forget_secret = forms.BooleanField(label="Forget the stored one", required=False)

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["source"].required = True
        self.fields["name"].required = False
        if self.instance.pk:  # policies and people's settings refer to it by name
            del self.fields["name"]
        if self.instance.sealed_secret:
            self.fields["secret"].help_text = "One is stored. Leave this empty to keep it."
        else:
            del self.fields["forget_secret"]

    def clean_name(self) -> str:
        source = self.cleaned_data.get("source", "")
        is_path = source.startswith(("/", "~", "."))
        name: str = self.cleaned_data["name"] or (
            source.rstrip("/").rpartition("/")[2].removesuffix(".gguf") if is_path else source
        )
        if name in (BUILT_IN, str(Entry.built_in())) or Entry.objects.filter(name=name).exists():
            raise forms.ValidationError(f"There is a model called {name}. Choose another name.")
        if source and not _NAME.fullmatch(name):
            raise forms.ValidationError("Give a name of letters, digits, spaces and . / : @ + -")
        return name

    def clean(self) -> dict[str, Any]:
        super().clean()
        given = self.cleaned_data
        if given.get("secret") or given.get("forget_secret"):
            self.instance.sealed_secret = seal(given.get("secret", ""))
        return given

    def touches(self, *names: str) -> bool:
        return not set(names).isdisjoint(self.changed_data)


class HostedForm(_AddedForm):
    quantization = forms.ChoiceField(
        choices=[("", "Automatic"), *Entry.Quantization.choices], required=False
    )
    secret = secret_field("Hub token", "For a gated or private model. It is never shown again.")

    class Meta(RoutingForm.Meta):
        fields = ["source", "name", "secret", "forget_secret", "quantization", "context_limit"]
        fields += _ROUTING
        labels = {"source": "Hub name or path"}
        help_texts = _HELP | {
            "source": "Such as Qwen/Qwen3.5-2B, OWNER/REPO:Q4_K_M or ollama:NAME, or the full path "
            "of a folder or a .gguf file on the engine's machine.",
            "context_limit": "In tokens. Empty is the model's own, up to 8,192.",
        }

    def clean_source(self) -> str:
        source: str = self.cleaned_data["source"].strip("\"'")
        return source.removeprefix("https://huggingface.co/").rstrip("/") or source

    def save(self, commit: bool = True) -> Any:
        if self.touches("source", "quantization", "context_limit"):
            self.instance.context_length = None  # it is offered again once it has loaded so
        return super().save(commit)


class ExternalForm(_AddedForm):
    url = forms.CharField(
        label="Address",
        max_length=500,
        help_text="Such as http://gpu-box:11434/v1. People's messages will be sent there.",
    )
    secret = secret_field("API key", "If the server wants one. It is never shown again.")

    class Meta(RoutingForm.Meta):
        fields = ["url", "source", "name", "secret", "forget_secret", "context_limit"]
        fields += ["reads_images", *_ROUTING]
        labels = {"source": "The model's name there"}
        help_texts = _HELP | {
            "context_limit": "In tokens. Needed unless the server states it.",
            "reads_images": "People's images are then sent there. Off sends a description instead.",
        }

    def clean_url(self) -> str:
        url = web_address(self.cleaned_data["url"])
        if url.userinfo or url.query or url.fragment:
            raise forms.ValidationError("Give the address alone. A key has its own field.")
        return str(url).rstrip("/").removesuffix("/chat/completions")

    def clean(self) -> dict[str, Any]:
        given = super().clean()
        keeps_key = self.instance.sealed_secret and not given.get("secret")
        if keeps_key and self.touches("url"):
            self.add_error("secret", "Enter the key again. A stored one goes to no new address.")
        if not self.errors and self.touches("url", "source", "secret", "context_limit"):
            stated = self._ask_server(given["url"], given["source"]).max_model_len
            if lengths := list(filter(None, (stated, given["context_limit"]))):
                self.instance.context_length = min(lengths)
            else:
                self.add_error("context_limit", "The server does not state it, so give it here.")
        return given

    def _ask_server(self, url: str, name: str) -> ModelCard:
        async def listed(key: str) -> list[ModelCard]:
            async with EngineClient(url, key, external=True) as client:
                return await client.models()

        try:
            cards = {card.id: card for card in asyncio.run(listed(secret_of(self.instance)))}
        except EngineError as error:
            raise forms.ValidationError({"url": f"It did not list its models. {error}"}) from error
        if name not in cards:
            names = ", ".join(sorted(cards)[:30]) or "none"
            raise forms.ValidationError(
                {"source": f"The server has no such model. It has {names}."}
            )
        return cards[name]


class BudgetForm(PageForm):
    class Meta:
        model = MemoryBudget
        fields = ["memory_gb", "idle_minutes"]
        help_texts = {
            "memory_gb": "For added models; the built-in one is always loaded. Empty is half of "
            "the memory that was free when the engine started."
        }
