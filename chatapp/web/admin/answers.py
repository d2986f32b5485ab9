from typing import Any, cast

from django.contrib import admin, messages
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponseRedirect
from django.urls import reverse
from unfold.admin import StackedInline
from unfold.decorators import display

from chatapp.accounts.models import User
from chatapp.answers import suggestions
from chatapp.answers.jobs import warm
from chatapp.answers.models import (
    CacheSettings,
    Candidate,
    PublishedAnswer,
    PublishedQuestion,
    Suggestion,
)
from chatapp.answers.scopes import knowledge_version
from chatapp.base.jobs.registry import enqueue
from chatapp.knowledge import access
from chatapp.knowledge.models import KnowledgeBase
from chatapp.web.panel.pages import FixedRowsAdmin, ModelAdmin, ReadOnlyAdmin


def _bases(request: HttpRequest) -> QuerySet[KnowledgeBase]:
    """Being an admin opens no knowledge base, and publishing a question must not either."""
    return access.bases(cast(User, request.user))


class AnswerInline(StackedInline):  # type: ignore[misc]
    model = PublishedAnswer
    verbose_name, verbose_name_plural = "answer for", "Answers, by policy and model"
    fields = readonly_fields = ["text", "problem", "is_fleeting", "created_at"]
    can_delete = False
    extra = max_num = 0

    def get_queryset(self, request: HttpRequest) -> QuerySet[PublishedAnswer]:
        readable = Q(question__base=None) | Q(question__base__in=_bases(request))
        return PublishedAnswer.objects.filter(readable)


@admin.register(PublishedQuestion)
class PublishedQuestionAdmin(ModelAdmin):
    section, icon, position = "Answers", "campaign", 10
    intro = (
        "The model answers these while it is idle. Whoever opens a chat with one of them gets "
        "that answer at once. A similar question gets a fresh answer, from the same facts."
    )
    list_display = ["question", "base", "state"]
    search_fields = ["question"]
    inlines = [AnswerInline]
    actions = ["answer_again"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[PublishedQuestion]:
        return PublishedQuestion.objects.select_related("base").prefetch_related("answers")

    def has_change_permission(
        self, request: HttpRequest, obj: PublishedQuestion | None = None
    ) -> bool:
        if obj and obj.base_id and not _bases(request).filter(pk=obj.base_id).exists():
            return False
        return bool(super().has_change_permission(request, obj))

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **options: Any) -> Any:
        options["queryset"] = _bases(request).order_by("name")
        return super().formfield_for_foreignkey(db_field, request, **options)

    @display(label={"Answered": "success", "Waiting": "info", "Not answered": "danger"})
    def state(self, published: PublishedQuestion) -> str:
        version = knowledge_version(published)
        answers = [each for each in published.answers.all() if each.knowledge == version]
        if not answers:
            return "Waiting"
        return "Answered" if all(answer.text for answer in answers) else "Not answered"

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        form.instance.answers.exclude(knowledge=knowledge_version(form.instance)).delete()
        enqueue(warm, key="now")

    @admin.action(description="Answer again", permissions=["change"])
    def answer_again(self, request: HttpRequest, chosen: QuerySet[PublishedQuestion]) -> None:
        PublishedAnswer.objects.filter(question__in=chosen).delete()
        enqueue(warm, key="now")


@admin.register(Suggestion)
class SuggestionAdmin(ReadOnlyAdmin):
    section, icon, position = "Answers", "lightbulb", 20
    intro = (
        "Questions with which several people, each in these very words, opened a chat in the last "
        "30 days. Who asked, and what they were told, is not shown."
    )
    list_display = ["question", "people"]
    list_display_links = None
    list_select_related = ["example"]
    fields = ["question", "people"]
    actions = ["publish", "dismiss"]

    def question(self, suggestion: Suggestion) -> str:
        return suggestion.example.content

    @admin.action(description="Publish", permissions=["view"])
    def publish(self, request: HttpRequest, chosen: QuerySet[Suggestion]) -> None:
        for suggestion in chosen:
            suggestions.publish(suggestion)
        enqueue(warm, key="now")
        messages.success(request, "Published. You can add a source under Published questions.")

    @admin.action(description="Never suggest again", permissions=["view"])
    def dismiss(self, request: HttpRequest, chosen: QuerySet[Suggestion]) -> None:
        for suggestion in chosen:
            suggestions.dismiss(suggestion)


@admin.register(CacheSettings)
class CacheSettingsAdmin(FixedRowsAdmin):
    section, icon, position = "Answers", "cached", 30

    def get_object(self, request: HttpRequest, *_: object, **__: object) -> CacheSettings:
        return CacheSettings.current()

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return HttpResponseRedirect(reverse("admin:answers_cachesettings_change", args=[1]))

    def save_model(self, request: HttpRequest, obj: CacheSettings, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if not obj.lifetime:
            Candidate.objects.all().delete()
        enqueue(warm, key="now")
