from chatapp.accounts import keys
from chatapp.accounts.models import User
from chatapp.plans.limits import Limits, limits_for
from chatapp.plans.models import Plan


def test_limits_that_an_admin_enters_apply_at_once(db, client):
    client.force_login(User.objects.create(username="root", is_superuser=True, is_staff=True))
    ada = keys.holder(keys.create(User.objects.create(username="ada")))
    Plan.objects.create(name="Earlier", is_default=True)

    def add(kind, **fields):
        return client.post(f"/admin/plans/{kind}/add/", fields).status_code == 302

    assert not add("plan", name="Nothing", requests_per_minute=0)
    assert add("plan", name="Small", is_default="on", requests_per_minute=5, tokens_per_day=9)
    assert add("useroverride", user=ada.pk, tokens_per_day=1000)
    assert add("keyoverride", key=ada.key_id, concurrent_replies=2)
    assert not add("keyoverride", key=ada.key_id, concurrent_replies=3)
    assert limits_for(ada) == Limits(5, 1000, 2, keys_own={"concurrent_replies"})
    assert "5 requests a minute; 1,000 tokens" in client.get("/admin/plans/useroverride/").text
