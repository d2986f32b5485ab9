"""The review queue. Its list shows no text, and reading a case is audited."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import BooleanField, Count, ExpressionWrapper, Max, Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils import timezone
from unfold.decorators import display

from chatapp.accounts import audit
from chatapp.accounts.models import User
from chatapp.base.errors import InvalidError
from chatapp.policies import appeals, cooldowns, evidence, review
from chatapp.policies.models import Case
from chatapp.web.admin.policies.trial import SECOND_OPINION, score_table
from chatapp.web.panel.pages import FixedRowsAdmin, render
from safety import Action, Category

_OPEN = Q(outcome=Case.Outcome.OPEN)
_APPEALED = _OPEN & Q(appealed_at__isnull=False)
_RECENT = timedelta(days=30)
_COLOURS = {"Appealed": "danger", "Open": "warning"}
_UNDO = {Case.Kind.COOLDOWN.value: "End the cool-down", Case.Kind.REPORT.value: "Dismiss"}


@admin.register(Case)
class CaseAdmin(FixedRowsAdmin):
    section, icon, position, title = "Moderation", "flag", 10, "Review queue"
    list_before_template = "policies/accuracy.html"
    actions = None
    list_display = ["created_at", "user", "kind", "cause", "action", "source", "state"]
    list_filter = ["outcome", "kind", "action", "source", "at_risk"]
    list_select_related = ["user"]
    search_fields = ["user__username"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Case]:
        first = [ExpressionWrapper(test, BooleanField()).desc() for test in (_APPEALED, _OPEN)]
        return Case.objects.order_by(*first, "-created_at")

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        recent = {"created_at__gte": timezone.now() - _RECENT}
        figures = {
            "Open cases": Case.objects.filter(_OPEN).count(),
            "Appeals waiting": Case.objects.filter(_APPEALED).count(),
            "False blocks, 30 days": review.accuracy(action=Action.BLOCK, **recent),
            "False flags, 30 days": review.accuracy(action=Action.FLAG, **recent),
        }
        return super().changelist_view(request, {"figures": figures.items(), "title": self.title})

    def change_view(self, request: HttpRequest, object_id: str, *_: Any, **__: Any) -> HttpResponse:
        if not self.has_view_or_change_permission(request):
            raise PermissionDenied
        case: Case | None = self.get_object(request, object_id)
        if case is None:
            raise Http404
        is_impartial = request.user.is_superuser or case.user != request.user
        may_decide = is_impartial and self.has_change_permission(request, case)
        if request.method == "POST":
            if not may_decide:
                raise PermissionDenied
            return _decide(request, case.id)

        if lines := evidence.excerpt(case):
            audit.record(request.user, "case.read", case, f"Text of {case.user.username}")
        blocks = cooldowns.violations(case.user).filter(created_at__lte=case.created_at)
        before = Case.objects.filter(blocks__in=blocks).annotate(
            times=Count("blocks"), last=Max("blocks__created_at")
        )
        return render(
            request,
            "policies/case.html",
            str(case),
            opts=self.opts,
            case=case,
            lines=lines,
            violations=before.order_by("-last")[:20],
            revision=_revision(case),
            facts={"rows": self._facts(case, has_text=bool(lines))},
            scores=score_table({Category(name): score for name, score in case.scores.items()}),
            may_decide=may_decide,
            undo=_UNDO.get(case.kind, "False positive"),
        )

    @admin.display(description="Category", ordering="category")
    def cause(self, case: Case) -> str:
        return Category(case.category).label if case.category else ""

    @display(description="Verdict", label=_COLOURS)
    def state(self, case: Case) -> str:
        return "Appealed" if case.appeal == "pending" else case.get_outcome_display()

    def _facts(self, case: Case, *, has_text: bool) -> list[list[object]]:
        matches = (_match(name, entry if has_text else "") for name, entry in case.matches)
        facts = {
            "Person": case.user,
            "When": case.created_at,
            "Source": case.get_source_display(),
            "Policy": case.policy,
            "Action": case.get_action_display(),
            "Category": self.cause(case),
            "Second opinion": SECOND_OPINION.get(case.judged),
            "Matched": "; ".join(dict.fromkeys(matches)),
            "Times blocked": times if (times := case.blocks.count()) > 1 else None,
            "Paused until": case.until,
            "Verdict": self.state(case),
            "Decided by": case.reviewer,
        }
        return [[name, value] for name, value in facts.items() if value]


def _match(name: str, entry: str) -> str:
    return f"“{entry}” in the list {name}" if entry else name


def _revision(case: Case) -> str:
    """Changes with whatever a moderator should know before they decide."""
    return f"{case.outcome} {case.reviewed_at} {case.appealed_at} {len(case.note)}"


def _overtaken(case: Case) -> str:
    if case.outcome == Case.Outcome.OPEN:
        return "This case has changed since you opened it. Read it again, then decide."
    verdict = case.get_outcome_display().lower()
    return (
        f"{case.reviewer or 'A moderator'} has already decided this case: {verdict}. "
        "Nothing was changed."
    )


@transaction.atomic
def _decide(request: HttpRequest, case_id: UUID) -> HttpResponse:
    outcome = request.POST.get("outcome", "")
    if outcome not in (Case.Outcome.CONFIRMED, Case.Outcome.MISTAKE):
        raise InvalidError("Choose a verdict.")
    case = get_object_or_404(Case.objects.select_for_update(), id=case_id)
    seen = request.POST.get("revision")
    if not (seen == _revision(case) if seen else case.outcome == Case.Outcome.OPEN):
        messages.warning(request, _overtaken(case))
        return HttpResponseRedirect(request.path)
    assert isinstance(request.user, User)
    appeals.decide(case, Case.Outcome(outcome), request.user)
    audit.record(request.user, "case.decide", case, case.get_outcome_display())
    messages.success(request, f"{case}: {case.get_outcome_display().lower()}.")
    return HttpResponseRedirect(reverse("admin:policies_case_changelist"))
