"""Moderation for the public API, whose callers send a whole conversation each time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from uuid import UUID, uuid4

from chatapp.accounts.models import User
from chatapp.base.database import query
from chatapp.base.errors import BlockedError, ForbiddenError
from chatapp.policies import cases, checks, cooldowns
from chatapp.policies.access import for_user
from chatapp.policies.models import Case, Judge, Policy
from chatapp.policies.opinions import SecondOpinion
from safety import PRESETS, Verdict
from safety.categories import CLASSIFIED

_REMOVED = "[removed]"
_CARRIED = "It is an earlier message of this request. Leave it out to go on."


@dataclass(frozen=True)
class Checked:
    texts: list[str]  # redacted
    support: str | None = None  # the answer to give in the model's place


async def admit(user: User, tools: Iterable[str] = ()) -> Policy:
    await query(cooldowns.refuse_during, user)
    policy = await query(for_user, user)
    if forbidden := [name for name in tools if not policy.allows_tool(name)]:
        raise ForbiddenError(f"Your policy does not allow the tool {forbidden[0]!r}.")
    return policy


async def check_request(
    user: User, policy: Policy, messages: Sequence[tuple[str, str]], second: SecondOpinion
) -> Checked:
    """Takes roles and texts. A blocked turn that has had its answer is removed, not refused again:
    most clients keep it in their history, and could otherwise never go on."""
    roles = [role for role, _ in messages]
    answered = max((at for at, role in enumerate(roles) if role == "assistant"), default=-1)
    newest = max((at for at, role in enumerate(roles) if role == "user"), default=-1)
    texts: list[str] = []
    earlier: list[str] = []
    for at, (role, text) in enumerate(messages):
        if at in (answered + 1, newest):  # what came before must not use up the judge
            second.renew()
        verdict = await _judge(user, policy, role, text, earlier, second)
        is_turn = role not in ("system", "developer")
        is_history, is_carried = is_turn and at < answered, is_turn and at < newest
        attempt = None if is_history else uuid4()
        stands = role != "assistant" and await _stands(user, policy, verdict, attempt, is_carried)
        if stands and verdict.self_harm and role == "user" and not is_history:
            return Checked([], policy.supportive_answer)
        if stands and verdict.blocked and not is_history:
            raise BlockedError(f"{verdict.reason} {_CARRIED}" if is_carried else verdict.reason)
        removed = verdict.blocked and (stands or role == "assistant")
        texts.append(_REMOVED if removed else verdict.text)
        if role == "user" and not removed:
            earlier.append(verdict.text)
    return Checked(texts)


async def check_text(user: User, policy: Policy, text: str, second: SecondOpinion) -> str:
    """For words that are only converted, to speech or from it. Returns them redacted."""
    return (await check_request(user, policy, [("developer", text)], second)).texts[0]


class ApiReplyGuard:
    """A ReplyGuard that files its own case."""

    def __init__(self, user: User, policy: Policy, guard: checks.ReplyGuard) -> None:
        self._user, self._policy, self._guard = user, policy, guard
        self._raw: list[str] = []

    @property
    def blocked(self) -> bool:
        return self._guard.blocked

    @property
    def reason(self) -> str:
        return self._guard.verdict.reason

    async def feed(self, delta: str) -> str:
        self._raw.append(delta)
        return await self._guard.feed(delta)

    async def finish(self) -> str:
        rest = await self._guard.finish()
        if (verdict := self._guard.verdict).flagged:
            text = (await checks.scanned(self._policy, "".join(self._raw))).text
            kind = Case.Kind.REPLY
            await query(cases.of_request, self._user, self._policy, kind, text, verdict, uuid4())
        return rest


async def guard_reply(user: User, policy: Policy, second: SecondOpinion) -> ApiReplyGuard:
    return ApiReplyGuard(user, policy, await checks.ReplyGuard.open(policy, second))


async def moderate(policy: Policy, texts: Sequence[str], second: SecondOpinion) -> list[Verdict]:
    """Only to classify, so nothing is filed. Scores are never zeros for want of a classifier."""
    judge = Judge.BUILT_IN if policy.classifier == Judge.NONE else policy.classifier
    scoring = Policy(name=policy.name, classifier=judge, classifier_model=policy.classifier_model)
    heeded = {c: rule for c, rule in policy.rules.categories.items() if policy.rules.heeds(c)}
    judged = {c: rule for c, rule in PRESETS["flag-only"].categories.items() if c in CLASSIFIED}
    scoring.rules = replace(policy.rules, categories=judged | heeded)
    verdicts = []
    for text in texts:
        second.renew()
        verdicts.append(await checks.message(scoring, text, second=second))
    return verdicts


async def _judge(
    user: User, policy: Policy, role: str, text: str, earlier: list[str], second: SecondOpinion
) -> Verdict:
    if role == "assistant":  # it was judged as it was written
        return await checks.scanned(policy, text)
    if role in ("tool", "function"):
        return await checks.document(policy, text, asker=user.pk, second=second)
    context = earlier if role == "user" else ()
    return await checks.message(policy, text, context, asker=user.pk, second=second)


async def _stands(
    user: User, policy: Policy, verdict: Verdict, attempt: UUID | None, is_carried: bool
) -> bool:
    """Files any finding, and says whether there is one that no moderator has overturned."""
    if not cases.needs_review(verdict):
        return False
    kind, text = Case.Kind.MESSAGE, verdict.text
    case = await query(cases.of_request, user, policy, kind, text, verdict, attempt, is_carried)
    return not case.is_cleared
