"""A policy's models and tools are ticked, and what was typed before keeps its meaning."""

import pytest

from chatapp.base.jobs.models import Job
from chatapp.catalog.models import Entry
from chatapp.policies.models import Policy
from tests.chatapp.policies.test_review import signed_in

POLICIES = "/admin/policies/policy/"


@pytest.fixture
def admin(bob):
    Entry.objects.create(kind="hosted", name="acme/Small-1B", context_length=999)
    return signed_in("root", is_superuser=True)


def form_of(admin, policy):
    return admin.get(f"{POLICIES}{policy.pk}/change/").context["adminform"].form


def save(admin, policy, **changes):
    values = {f.name: f.value() for f in form_of(admin, policy) if f.value() is not None}
    return admin.post(f"{POLICIES}{policy.pk}/change/", values | {"overrides": ""} | changes)


def offered(person):
    return [model["id"] for model in person.call("GET", "models")["items"]]


def test_models_are_ticked_and_a_name_that_is_not_on_the_list_is_refused(bob, admin):
    policy = bob.under()
    choices = dict(form_of(admin, policy).fields["local_models"].choices)
    assert list(choices) == ["*", "acme/Small-1B", "scripted"]
    assert "Small-1B is not on the list" in save(admin, policy, local_models=["Small-1B"]).text
    assert "Tick at least one model" in save(admin, policy, local_models=[]).text
    assert save(admin, policy, local_models=["acme/Small-1B"]).status_code == 302
    assert offered(bob) == ["acme/Small-1B"]


def test_saving_keeps_patterns_removed_models_and_programs_tools(bob, admin):
    lists = {"local_models": "acme/*\ngone", "foreign_models": "far*", "tools": "python\nget_*"}
    policy = bob.under(**lists)
    choices = dict(form_of(admin, policy).fields["local_models"].choices)
    assert (choices["acme/*"], choices["gone"]) == (
        "acme/* (now acme/Small-1B)",
        "gone (now no model)",
    )
    assert save(admin, policy).status_code == 302
    assert Policy.objects.values(*lists).get(pk=policy.pk) == lists


def test_a_name_as_the_header_shows_it_means_that_model_unless_it_could_mean_another(bob, admin):
    policy = bob.under(local_models="Small-1B")
    assert offered(bob) == form_of(admin, policy)["local_models"].value() == ["acme/Small-1B"]
    Entry.objects.create(kind="hosted", name="Small-1B", context_length=999)
    assert offered(bob) == ["Small-1B"]


def test_the_list_names_a_policy_whose_models_are_gone(bob, admin):
    policy = bob.under(local_models="acme/Small-1B")
    warning = f"The policy {policy} allows none"
    assert warning not in admin.get(POLICIES).text
    Entry.objects.all().delete()
    assert warning in admin.get(POLICIES).text


def test_the_audit_log_names_the_models_of_a_change_and_of_a_deletion(bob, admin):
    policy = bob.under()
    save(admin, policy, local_models=["scripted"])
    assert admin.post(f"{POLICIES}{policy.pk}/delete/", {"post": "yes"}).status_code == 302
    events = [job.arguments for job in Job.objects.filter(arguments__has_key="actor_id")]
    naming = {event["action"] for event in events if "scripted" in event["detail"]}
    assert naming == {"policy.change", "policy.delete"}
