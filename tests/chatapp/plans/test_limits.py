from datetime import timedelta
from uuid import uuid4

import pytest
from django.contrib.auth.models import Group
from django.utils import timezone

from chatapp.accounts import keys
from chatapp.accounts.models import User
from chatapp.base.errors import LimitError, QuotaError, StorageFullError
from chatapp.base.jobs.models import Job
from chatapp.conversations.models import Conversation
from chatapp.plans import admission, jobs, slots, storage, usage
from chatapp.plans.limits import Limits, limits_for
from chatapp.plans.meters import in_words
from chatapp.plans.models import KeyOverride, Kind, Meter, Outcome, Plan, UsageEvent, UserOverride
from inference.request import IDLE_PRIORITY


@pytest.fixture
def user(db):
    Plan.objects.all().delete()
    Plan.objects.create(name="default", is_default=True, requests_per_minute=100)
    return User.objects.create(username="ada")


def join(user, **limits):
    group = Group.objects.create(name=uuid4().hex)
    user.groups.add(group)
    plan = Plan.objects.create(name=group.name, **limits)
    plan.groups.add(group)
    return plan


def with_key(user, **limits):
    holder = keys.holder(keys.create(user))
    KeyOverride.objects.create(key_id=holder.key_id, **limits)
    return holder


def spend(user, tokens, **figures):
    usage.settle(user, usage.Usage(Kind.TURN, Outcome.COMPLETE, prompt_tokens=tokens, **figures))


def test_the_default_plan_is_only_for_people_without_another(user):
    assert limits_for(user) == Limits(requests_per_minute=100)
    join(User.objects.create(username="eve"), requests_per_minute=500)
    assert limits_for(user) == Limits(requests_per_minute=100)
    join(user, requests_per_minute=5)
    assert limits_for(user) == Limits(requests_per_minute=5)


def test_in_two_groups_each_limit_is_the_more_generous(user):
    join(user, requests_per_minute=5, tokens_per_day=900, concurrent_replies=1)
    join(user, requests_per_minute=8, tokens_per_day=100)
    assert limits_for(user) == Limits(requests_per_minute=8, tokens_per_day=900)


def test_an_override_replaces_only_the_limits_that_it_sets(user):
    join(user, requests_per_minute=5, tokens_per_day=900, context_length=512)
    UserOverride.objects.create(user=user, requests_per_minute=2, tokens_per_day=2000)
    holder = with_key(user, requests_per_minute=50)
    assert limits_for(user) == Limits(2, 2000, None, 512)
    assert limits_for(holder) == Limits(50, 2000, None, 512, None, {"requests_per_minute"})


def test_an_admin_has_no_limits_unless_given_some(user):
    plan = join(user, requests_per_minute=5)
    user.is_superuser = True
    assert limits_for(user) == Limits()
    UserOverride.objects.create(user=user, plan=plan, tokens_per_day=7)
    assert limits_for(user) == Limits(requests_per_minute=5, tokens_per_day=7)


def test_more_keys_bring_no_more_requests_unless_a_key_has_its_own(user):
    join(user, requests_per_minute=1)
    admission.admit(user, uuid4())
    with pytest.raises(LimitError, match="1 request a minute"):
        admission.admit(with_key(user, context_length=512), uuid4())
    service = with_key(user, requests_per_minute=2)
    admission.admit(service, uuid4())
    admission.admit(service, uuid4())
    with pytest.raises(LimitError, match="2 requests a minute"):
        admission.admit(service, uuid4())


def test_a_refusal_tells_the_true_wait(user, monkeypatch):
    join(user, requests_per_minute=1, tokens_per_day=10)
    now = timezone.now().replace(hour=22, minute=0, second=0, microsecond=0)
    monkeypatch.setattr(timezone, "now", lambda: now)
    Meter.objects.create(user=user, minute_ends_at=now, day_ends_at=now)
    admission.admit(user, uuid4())
    now += timedelta(seconds=45)
    with pytest.raises(LimitError, match="Try again in 15 seconds") as refusal:
        admission.admit(user, uuid4())
    now += timedelta(seconds=refusal.value.retry_after)
    admission.admit(user, uuid4())
    spend(user, 10)
    with pytest.raises(QuotaError, match="1 hour 59 minutes") as refusal:
        admission.admit(user, uuid4())
    now += timedelta(seconds=refusal.value.retry_after)
    admission.admit(user, uuid4())
    assert [in_words(seconds) for seconds in (1, 91, 3600)] == ["1 second", "2 minutes", "1 hour"]


def test_a_refused_request_and_a_cached_answer_cost_nothing(user):
    join(user, requests_per_minute=2, concurrent_replies=1, tokens_per_day=10)
    admission.admit(user, first := uuid4())
    with pytest.raises(LimitError, match="1 reply under way"):
        admission.admit(user, uuid4())
    slots.release(first)
    spend(user, 50, from_cache=True)
    admission.admit(user, uuid4())
    assert list(Meter.objects.values_list("requests", "tokens")) == [(2, 0)]


def test_storage_counts_bytes_and_deleting_makes_room_at_once(user):
    join(user, storage_mb=1)
    chat = Conversation.objects.create(owner=user)
    chat.messages.create(role="user", content="é" * 450_000)
    storage.claim(user, 60_000)
    chat.messages.create(role="user", content="e" * 60_000)
    with pytest.raises(StorageFullError, match=r"1\.0 of your 1 MB"):
        storage.claim(user, 60_000)
    chat.delete()
    storage.claim(user, 900_000)


def test_the_usage_job_can_run_twice_and_outlive_a_key(user):
    holder = with_key(user)
    spend(holder, 7)
    assert not UsageEvent.objects.exists()
    user.api_keys.all().delete()
    for _ in range(2):
        jobs.record_usage(**Job.objects.get(name="plans.record_usage").arguments)
    assert list(UsageEvent.objects.values_list("key", "prompt_tokens")) == [(None, 7)]


def test_old_events_are_pruned(user):
    for days in (399, 401):
        user.usage_events.create(at=timezone.now() - timedelta(days=days), prompt_tokens=days)
    jobs.prune()
    assert [event.prompt_tokens for event in user.usage_events.all()] == [399]


def test_priority_falls_with_a_persons_replies_but_never_to_idle():
    assert [slots.priority(replies) for replies in (1, 2, 3, 4, 5, 64)] == [0, 1, 2, 2, 3, 6]
    assert slots.priority(10**40) < IDLE_PRIORITY // 2
