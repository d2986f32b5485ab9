"""Every route and socket message, as each kind of stranger, with the ids of real things."""

import json
import socket
from contextlib import ExitStack, suppress
from types import SimpleNamespace
from uuid import uuid4

import pytest
from websockets.client import ClientProtocol
from websockets.exceptions import ConnectionClosed
from websockets.uri import parse_uri

from tests.chatapp.strangers import rules
from tests.chatapp.strangers.belongings import SECRET, belongings, panel_rows
from tests.chatapp.strangers.routes import RULES, every_route, ruled, socket_messages, under
from tests.chatapp.strangers.schemas import CHOSEN, example, id_places
from tests.support.app import App, ChatEngine
from tests.support.scripted_engine import DEADLINE

pytestmark = pytest.mark.timeout(900)

OUTSIDERS = ["nobody", "suspended browser", "suspended program", "revoked key"]
NORMAL, SIGNED_OUT = 1000, 4401
_SIGN_IN = """
    from django.test import Client
    user, _ = User.objects.get_or_create(username={name!r})
    user.role = {role!r}
    user.save()
    (browser := Client()).force_login(user)
    browser.session.session_key, keys.create(user)
"""
_SUSPEND = "from chatapp.turns.suspension import suspend; suspend(User.objects.get(username={!r}))"
_REVOKE = "keys.revoke(ApiKey.objects.get(digest=keys.digest({!r})))"


def browser(app, session=None):
    """With a CSRF token, so that only the guard on who it is can refuse it."""
    client = app.client(cookies={"hearth_session": session} if session else {})
    client.headers["X-CSRFToken"] = client.call("GET", "session")["csrf_token"]
    return client


def person(app, console, name, role="member"):
    session, key = console.run(_SIGN_IN.format(name=name, role=role))
    program = browser(app)
    program.headers["Authorization"] = f"Bearer {key}"
    return SimpleNamespace(browser=browser(app, session), program=program, key=key, session=session)


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    """Ada owns things. Those who are shut out were admins, and the revoked key was Ada's."""
    with (
        ChatEngine() as engine,
        App(tmp_path_factory.mktemp("town"), engine_url=engine.url) as app,
    ):
        console = app.console
        console.switch_answer_cache_off()
        ada, revoked = (person(app, console, "ada", "admin") for _ in range(2))
        eve, mod = person(app, console, "eve"), person(app, console, "mod", "moderator")
        suspended = person(app, console, "sam", "admin")
        console.run(_SUSPEND.format("sam"))
        console.run(_REVOKE.format(revoked.key))
        ada.ids = belongings(console, "ada", ada.program, SECRET)
        eve.ids = belongings(console, "eve", eve.program, "nougat")
        clients = [browser(app), suspended.browser, suspended.program, revoked.program]
        yield SimpleNamespace(
            app=app,
            console=console,
            ada=ada,
            eve=eve,
            mod=mod,
            outsiders=dict(zip(OUTSIDERS, clients, strict=True)),
            ids=ada.ids | panel_rows(console, "ada", engine),
        )
        assert "Traceback" not in app.log


def client_for(route, someone):
    return someone.program if route.rule == "PROGRAMS" else someone.browser


def answers(routes, client, ids):
    """Each route's answer to each of its methods. None may hold anything of Ada's."""
    for route in routes:
        for method in [route.method] if route.method else ["GET", "POST"]:
            answer = route.send(client, ids, method)
            assert SECRET not in answer.text, f"{method} {route.pattern}"
            if route.method or method == "GET" or answer.status_code != 405:
                yield f"{method} {route.pattern}", answer


def statuses_other_than(status, routes, client, ids):
    assert routes
    found = {name: answer.status_code for name, answer in answers(routes, client, ids)}
    return {name: other for name, other in found.items() if other != status}


def test_every_route_and_socket_message_has_a_rule():
    lacking = [str(route) for route in every_route() if route.rule is None]
    assert not lacking, (
        f"Say who may use {lacking}: add each, as it is written here, to one of {RULES} in "
        "tests/chatapp/strangers/rules.py. If it takes a new kind of id, make such an object in "
        "belongings.py, under the name of the parameter or field."
    )
    gone = ruled().keys() - {(route.method, route.pattern) for route in every_route()}
    assert not gone, f"Take {gone} out of tests/chatapp/strangers/rules.py."
    advice = "Name each socket message in tests/chatapp/strangers/rules.py."
    assert socket_messages("ClientMessage").keys() == rules.CHAT_MESSAGES.keys(), advice
    assert socket_messages("VoiceMessage").keys() == rules.VOICE_MESSAGES, advice


@pytest.mark.parametrize("who", OUTSIDERS)
def test_an_outsider_gets_only_what_is_open_to_anyone(town, who):
    client = town.outsiders[who]
    guarded = under("PEOPLE", "PROGRAMS", "COLLEAGUES", "ADMINS", "SCRAPERS")
    assert statuses_other_than(401, guarded, client, town.ids) == {}
    for name, answer in answers(under("STAFF", "PANEL"), client, town.ids):
        assert answer.headers.get("Location", "").startswith("/?next=admin"), name
    for name, answer in answers(under("ANYONE"), client, town.ids):
        assert answer.status_code < 500, name
    assert not client.get("api/session").json().get("user")


def test_a_member_or_moderator_gets_nothing_of_an_admins(town):
    member, moderator, ids = town.eve.browser, town.mod.browser, town.ids
    assert statuses_other_than(403, under("ADMINS", "STAFF", "PANEL"), member, ids) == {}
    assert statuses_other_than(403, under("ADMINS", "PANEL"), moderator, ids) == {}
    assert statuses_other_than(403, under("ADMINS"), town.eve.program, ids) == {}
    for client in (member, moderator, town.eve.program):
        assert statuses_other_than(401, under("SCRAPERS"), client, ids) == {}


def test_another_site_can_change_nothing_with_an_admins_cookie(town):
    forged = town.app.client(cookies={"hearth_session": town.ada.session})
    for route in under("PEOPLE", "ADMINS", "STAFF", "PANEL"):
        if route.method != "GET":
            assert route.send(forged, town.ids, route.method or "POST").status_code == 403, route
    assert statuses_other_than(401, under("PROGRAMS"), forged, town.ids) == {}


def what_ada_sees(town):
    routes = [each for each in under("PEOPLE", "PROGRAMS") if each.method == "GET"]
    return {
        str(route): route.send(client_for(route, town.ada), town.ada.ids).text
        for route in routes
        if not route.pattern.endswith("/export")  # which gives the time
    }


def missing(like):
    return 2**31 - 1 if isinstance(like, int) else str(uuid4())


def test_another_persons_id_is_a_missing_one_in_every_place(town):
    """One id at a time is Ada's. The others are Eve's own, so each has to be checked by itself."""
    before, theirs, tried = what_ada_sees(town), town.ada.ids, 0
    for route in under("PEOPLE", "PROGRAMS"):
        client = client_for(route, town.eve)
        if route.method == "GET":
            assert statuses_other_than(200, [route], client, town.eve.ids) == {}
        for place in route.places:
            name, where = place[-1], f"{route} at {place}"
            if name == CHOSEN:
                taken = theirs["message_id" if "message" in route.pattern else "conversation_id"]
                answer = route.send(client, town.eve.ids, instead={place: taken})
                assert answer.status_code in (404, 409), where
                continue
            real, unreal = (
                route.send(client, town.eve.ids, instead={place: key})
                for key in (theirs[name], missing(theirs[name]))
            )
            is_cursor = route.rule == "PROGRAMS" and place == ("query", "before")  # passed over
            assert real.status_code == (200 if is_cursor else 404), where
            assert real.text == unreal.text, where
            tried += 1
    assert tried > 80
    assert what_ada_sees(town) == before


def test_a_colleague_with_the_link_reads_a_share(town):
    for route in under("COLLEAGUES"):
        assert SECRET in route.send(town.eve.browser, town.ids).text


def until_closed(connection, *messages):
    """Sends any messages. Gives the types of the events, and the code that it closes with."""
    kinds = []
    with suppress(ConnectionClosed):
        for message in messages:
            connection.send(message)
    with suppress(ConnectionClosed):
        while True:
            kinds.append(json.loads(connection.recv(DEADLINE))["type"])
    return set(kinds), connection.close_code


def written(schema, ids, instead=None):
    return json.dumps(example(schema, ("body",), ids, instead or {}))


@pytest.mark.parametrize("who", OUTSIDERS)
def test_an_outsiders_socket_is_closed_whatever_it_sends(town, who):
    client = town.outsiders[who]
    for schema in socket_messages("ClientMessage").values():
        with client.socket() as tab:
            kinds, code = until_closed(tab.connection, written(schema, town.ids))
        assert (kinds - {"pong"}, code) == (set(), SIGNED_OUT)
    spoken = [written(schema, {}) for schema in socket_messages("VoiceMessage").values()]
    for purpose in rules.VOICE_SOCKETS:
        with client.socket(f"?voice={purpose}") as tab:
            assert until_closed(tab.connection) == ({"error"}, NORMAL)
        # A client that writes after the server has hung up loses what it had not yet read.
        for message in [*spoken, bytes(3200)]:
            with client.socket(f"?voice={purpose}") as tab:
                assert until_closed(tab.connection, message)[0] <= {"error"}


def test_a_client_that_is_slow_to_close_is_not_reset(town):
    url = town.outsiders["nobody"].base_url
    address = f"ws://{url.host}:{url.port}/ws?voice={next(iter(rules.VOICE_SOCKETS))}"
    protocol = ClientProtocol(parse_uri(address))
    protocol.send_request(protocol.connect())
    with socket.create_connection((url.host, url.port), DEADLINE) as connection:
        connection.sendall(b"".join(protocol.data_to_send()))
        while protocol.close_rcvd is None:
            protocol.receive_data(connection.recv(4096))
        connection.settimeout(1.5)
        with pytest.raises(TimeoutError):  # The server is still waiting for the answer.
            connection.recv(4096)


@pytest.mark.parametrize("how", ["suspended", "revoked"])
def test_an_open_socket_takes_no_message_once_its_person_is_shut_out(town, how):
    """From another process and without Redis, so that no hint has told the socket."""
    someone = person(town.app, town.console, how)
    client = someone.browser if how == "suspended" else someone.program
    schemas = [s for kind, s in socket_messages("ClientMessage").items() if kind != "ping"]
    with ExitStack() as stack:
        tabs = [stack.enter_context(client.socket()) for _ in schemas]
        for tab in tabs:
            tab.send("stop", message_id=str(uuid4()))
            assert tab.next("error")["code"] == "not_found"
        town.console.run(
            _SUSPEND.format(how) if how == "suspended" else _REVOKE.format(someone.key)
        )
        for tab, schema in zip(tabs, schemas, strict=True):
            assert until_closed(tab.connection, written(schema, town.ids)) == (set(), SIGNED_OUT)


def test_another_persons_id_is_a_missing_one_in_every_socket_message(town):
    before, theirs = what_ada_sees(town), town.ada.ids
    with town.eve.browser.socket() as tab:
        for kind, schema in socket_messages("ClientMessage").items():
            for place in id_places(schema, ("body",)):
                if place[-1] == CHOSEN:
                    continue
                errors = []
                for key in (theirs[place[-1]], str(uuid4())):
                    tab.connection.send(written(schema, town.eve.ids, {place: key}))
                    if event := rules.CHAT_MESSAGES[kind]:
                        errors.append(tab.next(event) | {"message_id": None})
                assert errors[:1] == errors[1:], (kind, place)
                assert {error["code"] for error in errors} <= {"not_found"}, (kind, place)
        own = town.eve.ids["conversation_id"]
        tab.send("send", conversation_id=own, content="Words", id=theirs["message_id"])
        assert tab.next("error")["code"] == "conflict"
        assert not tab.texts
    assert what_ada_sees(town) == before


@pytest.mark.parametrize("rule", ["PEOPLE", "PROGRAMS"])
def test_the_same_requests_find_their_owners_things(town, rule):
    """Or the refusals above would prove nothing."""
    owner = person(town.app, town.console, rule.lower())
    ids = belongings(town.console, rule.lower(), owner.program, SECRET)

    def last_if_it_destroys(route):
        order = ["GET", "PUT", "PATCH", "POST", "DELETE"].index(route.method)
        return order, "conversations" in route.pattern, -len(route.pattern)

    for route in sorted(under(rule), key=last_if_it_destroys):
        if route.places:
            answer = route.send(client_for(route, owner), ids)
            assert answer.is_success or answer.status_code == 409, (str(route), answer.text)
