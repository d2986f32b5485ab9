"""Django's test client as a person's browser, for tests that need no running installation."""

import pytest
from django.test import Client

from chatapp.accounts import people
from chatapp.accounts.models import AuditEvent, Role
from chatapp.base.jobs import execution
from chatapp.base.jobs.models import Job
from tests.support.app import PASSWORD


class Browser(Client):
    def send(self, path, /, **body):
        return self.post(f"/api/{path}", body, content_type="application/json")

    def call(self, path, /, **body):
        response = self.send(path, **body)
        assert response.status_code < 300, response.content
        return response.json() if response.content else None

    def sign_in(self, name, password=PASSWORD):
        return self.send("session", username=name, password=password)

    @property
    def name(self):
        """Of whoever is signed in."""
        user = self.get("/api/session").json()["user"]
        return user and user["username"]


def browser_of(name, role=Role.MEMBER, **fields):
    user = people.ensure(name)
    user.role = role
    user.set_password(PASSWORD)
    vars(user).update(fields)
    user.save()
    browser = Browser()
    browser.force_login(user)
    browser.user = user
    return browser


def run_jobs():
    for job in Job.objects.order_by("pk"):
        execution.execute(job.pk)


def audited():
    run_jobs()
    return list(AuditEvent.objects.order_by("at").values_list("actor_name", "action", "target"))


@pytest.fixture
def root(db, settings):
    """An admin's browser. Passwords hash quickly from here on."""
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    return browser_of("root", Role.ADMIN)
