from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from uuid import uuid4

import psycopg
import pytest
from django.db import OperationalError, connection
from django.utils import timezone

from chatapp.accounts import people
from chatapp.base.database import query
from chatapp.conversations.models import Conversation, Status, Turn
from chatapp.conversations.values import ReplySettings, Waiting
from chatapp.history.models import Notes
from chatapp.llm import engine
from chatapp.plans.models import Slot
from chatapp.turns import actions, attempts, leases, pipeline, queueing, readiness, runner
from chatapp.turns import metering as plans
from chatapp.turns.buffer import Progress, ReplyBuffer
from tests.support.engines import free_port

pytestmark = pytest.mark.django_db(transaction=True)


def new_reply():
    user = people.ensure("ada")
    conversation = Conversation.objects.create(owner=user)
    return actions.send(user, conversation.id, "Hello", ReplySettings()).reply


def write(claim, raw, text):
    progress = replace(claim.progress, raw=raw, text=text, status=Status.STREAMING)
    (is_held,) = leases.save([leases.Change(claim, claim.progress, progress)])
    return is_held


def naming_itself(claim):
    progress = replace(claim.progress, raw=f"raw {claim.lease}", text=f"text {claim.lease}")
    return leases.Change(claim, claim.progress, progress)


def lapse():
    Turn.objects.update(due_at=timezone.now())


def finish(claim):
    buffer = ReplyBuffer(claim.progress)
    engine.run(lambda _: attempts.write_reply(claim.turn, buffer))
    return buffer.progress


@pytest.fixture(autouse=True)
def patient(monkeypatch, settings):
    """Leases lapse only when a test says so, and the engine is an address where nothing listens."""
    monkeypatch.setattr(leases, "LEASE", leases.LEASE * 1000)
    settings.CONFIG = replace(settings.CONFIG, engine_url=f"http://127.0.0.1:{free_port()}")


def test_processes_that_claim_together_share_the_turns_out():
    replies = [new_reply().id for _ in range(12)]

    def claim(_):
        try:
            return [claim.reply_id for claim in leases.claim_due(())]
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert sorted(key for keys in pool.map(claim, range(4)) for key in keys) == sorted(replies)


def test_a_lapsed_turn_resumes_from_its_raw_output_and_the_old_holder_is_shut_out():
    reply = new_reply()
    (old,) = leases.claim_due(())
    assert write(old, "\nraw", "raw")
    assert leases.claim_due(()) == []
    lapse()
    assert leases.claim_due([old.lease]) == []  # a slow process does not take over from itself
    (new,) = leases.claim_due(())
    assert (new.progress.raw, new.progress.text, new.turn.seed) == ("\nraw", "raw", old.turn.seed)
    assert not write(old, "\nraw stale", "raw stale")
    reply.refresh_from_db()
    assert reply.content == "raw"


def test_many_replies_are_saved_in_two_statements(django_assert_num_queries):
    for _ in range(12):
        new_reply()
    claims = leases.claim_due(())
    with django_assert_num_queries(4):  # with BEGIN and COMMIT
        assert leases.save([naming_itself(claim) for claim in claims]) == [True] * 12
    for turn in Turn.objects.select_related("reply"):
        assert (turn.raw, turn.reply.content) == (f"raw {turn.lease}", f"text {turn.lease}")


def test_a_lost_lease_writes_nothing_even_beside_its_successor():
    reply = new_reply()
    (old,) = leases.claim_due(())
    lapse()
    (new,) = leases.claim_due(())
    assert leases.save([naming_itself(old), naming_itself(new)]) == [False, True]
    assert leases.save([naming_itself(new), naming_itself(old)]) == [True, False]
    reply.refresh_from_db()
    assert (reply.turn.raw, reply.content) == (f"raw {new.lease}", f"text {new.lease}")


def test_a_turn_that_kills_its_process_three_times_fails_even_if_it_never_saved():
    new_reply()
    for _ in range(4):
        lapse()
        (claim,) = leases.claim_due(())
    ended = finish(claim)
    assert ended.status == "failed"
    assert ended.error == "The reply failed after 3 tries. Hearth was interrupted while it wrote."


def test_an_engine_that_never_comes_back_fails_the_turn_with_the_cause(monkeypatch):
    monkeypatch.setattr(readiness, "SILENT_SECONDS", 0)
    new_reply()
    ended = finish(*leases.claim_due(()))
    assert ended.status == "failed"
    assert "The engine cannot be reached" in ended.error


def test_an_error_before_the_first_stage_ends_the_reply(monkeypatch):
    new_reply()
    monkeypatch.setattr(plans, "_take", lambda *_: 1 / 0)
    ended = finish(*leases.claim_due(()))
    assert (ended.status, "its log describes" in ended.error) == (Status.FAILED, True)


def test_tries_that_find_the_database_away_are_not_counted(monkeypatch):
    tries = []

    async def take_turn(_, buffer):
        tries.append(1)
        if len(tries) <= attempts.MAX_TRIES:
            raise OperationalError from psycopg.errors.AdminShutdown()
        buffer.end(Status.COMPLETE)

    new_reply()
    monkeypatch.setattr(pipeline, "take_turn", take_turn)
    ended = finish(*leases.claim_due(()))
    assert (ended.status, ended.failures) == (Status.COMPLETE, 0)


def test_a_reply_whose_message_goes_as_it_is_prompted_logs_no_error(monkeypatch, caplog):
    async def take_turn(_, buffer):
        if not buffer.progress.failures:
            await query(Notes.objects.create, message_id=uuid4())
        buffer.end(Status.COMPLETE)

    new_reply()
    monkeypatch.setattr(pipeline, "take_turn", take_turn)
    ended = finish(*leases.claim_due(()))
    assert (ended.status, ended.failures) == (Status.COMPLETE, 1)
    assert not [record for record in caplog.records if record.exc_info]


def test_a_reply_frees_its_slot_as_its_end_is_stored():
    reply = new_reply()
    (claim,) = leases.claim_due(())
    assert write(claim, "Hi", "Hi")
    assert Slot.objects.filter(id=reply.id).exists()
    ended = replace(claim.progress, raw="Hi", text="Hi", status=Status.COMPLETE)
    leases.save([leases.Change(claim, claim.progress, ended)])
    assert not Slot.objects.exists()


def test_in_a_rush_a_reply_has_a_position_as_soon_as_it_is_stored(monkeypatch):
    monkeypatch.setattr(queueing, "_RUSH", 2)
    replies = [new_reply() for _ in range(4)]
    assert [reply.waiting and reply.waiting["position"] for reply in replies] == [None, None, 3, 4]
    claims = leases.claim_due(())
    assert runner._buffer(claims[-1]).progress.waiting.position == 4
    for claim in claims[:3]:
        write(claim, "Hi", "Hi")
    assert new_reply().waiting is None


def test_every_step_is_told_near_the_front_of_a_queue_and_few_far_back():
    buffer, told = ReplyBuffer(Progress()), set()
    for position in range(600, 0, -1):
        buffer.wait(Waiting(reason="queue", position=position))
        told.add(buffer.progress.waiting.position)
        assert position <= buffer.progress.waiting.position <= position / 0.9
    assert set(range(1, 10)) < told
    assert len(told) < 60


def test_lapsed_leases_that_are_still_held_keep_no_new_turn_waiting():
    for _ in range(leases._CLAIMS_AT_ONCE):
        new_reply()
    held = [claim.lease for claim in leases.claim_due(())]
    lapse()
    newest = new_reply()
    assert [claim.reply_id for claim in leases.claim_due(held)] == [newest.id]
