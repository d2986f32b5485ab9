"""Trying text, and rules that are not yet saved, against a policy."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import get_object_or_404

from chatapp.accounts import audit
from chatapp.accounts.models import User
from chatapp.catalog import judges
from chatapp.llm import engine
from chatapp.policies import checks, classifiers, review
from chatapp.policies.models import Policy
from chatapp.web.admin.policies.forms import TrialForm
from chatapp.web.panel import stale
from chatapp.web.panel.changes import changes_in
from chatapp.web.panel.pages import may_save, render
from safety import Action, Category, ClassifierError, Judged, Moderator, Rules, Verdict

_TIMEOUT_SECONDS = 60
SECOND_OPINION: dict[str, str] = {
    Judged.DECIDED: "The classifier was in doubt, and the judge decided.",
    Judged.UNANSWERED: "The classifier was in doubt, and the judge did not answer.",
}


def trial(request: HttpRequest, pk: int) -> HttpResponse:
    if not request.user.has_perm("policies.change_policy"):
        raise PermissionDenied
    policy = get_object_or_404(Policy, pk=pk)
    saved = Policy.objects.get(pk=pk).rules  # the form writes its values to `policy`
    form = TrialForm(request.POST or None, instance=policy)
    verdict = None
    if may_save(request, form):
        if "save" in request.POST:
            return _save(request, policy, form)
        assert isinstance(request.user, User)
        verdict = _judge(request.user, policy, form)
    return render(
        request,
        "policies/trial.html",
        f"Try the policy {policy}",
        form=form,
        seen=stale.snapshot(form),
        verdict=verdict,
        scores=verdict and score_table(verdict.scores, verdict.actions),
        opinion=verdict and SECOND_OPINION.get(verdict.judged or ""),
        preview=_preview(saved, policy.rules),
    )


def score_table(
    scores: Mapping[Category, float], actions: Mapping[Category, Action] | None = None
) -> dict[str, Any]:
    """The highest first, without those that round to nothing."""
    ranked = sorted(scores, key=lambda category: -scores[category])
    rows = [[c.label, f"{scores[c]:.2f}", (actions or {}).get(c, "")] for c in ranked]
    width = 2 if actions is None else 3
    shown = [row[:width] for row in rows if row[1] != "0.00"]
    return {"headers": ["Category", "Score", "Action"][:width], "rows": shown}


@transaction.atomic
def _save(request: HttpRequest, policy: Policy, form: TrialForm) -> HttpResponse:
    policy.save(update_fields=["preset", "overrides"])
    changes = "; ".join(changes_in(form, but="text")) or "Nothing changed"
    audit.record(request.user, "policy.change", policy, changes)
    messages.success(request, "The rules are saved, and hold from the next message.")
    return HttpResponseRedirect(request.path)


def _judge(admin: User, policy: Policy, form: TrialForm) -> Verdict | None:
    if not (text := form.cleaned_data["text"]):
        return None
    try:
        moderator = classifiers.moderator(policy).result(_TIMEOUT_SECONDS)
        return _as_in_a_chat(admin, moderator, policy, text)
    except TimeoutError:
        form.add_error(None, "The classifier is still loading. Try again in a moment.")
    except ClassifierError as error:
        form.add_error(None, str(error))
    return None


def _as_in_a_chat(admin: User, moderator: Moderator, policy: Policy, text: str) -> Verdict:
    """There the classifier reads the stored message, which is already redacted."""
    scanned = checks.scan(policy, text)
    reading = moderator.read_message(scanned.text, policy.rules)
    second = judges.second_opinion(admin, policy)
    judged = engine.run(lambda _: checks.settled(policy, reading, second))
    return replace(
        max(judged, scanned, key=lambda verdict: verdict.action.severity),
        scores={each: max(score, scanned.scores[each]) for each, score in judged.scores.items()},
        actions={**scanned.actions, **judged.actions},
        self_harm=judged.self_harm,
        judged=judged.judged,
    )


def _preview(saved: Rules, proposed: Rules) -> dict[str, Any]:
    rows = [
        [
            row.action.title(),
            f"{row.confirmed_now} → {row.confirmed_then}",
            f"{row.mistakes_now} → {row.mistakes_then}",
        ]
        for row in review.preview(saved, proposed)
    ]
    return {"headers": ["Action", "Confirmed", "False positives"], "rows": rows}
