"""Clients that read slowly, and more replies than the engine will take."""

from contextlib import suppress

from websockets.exceptions import ConnectionClosed

from tests.support.scripted_engine import Gate, Queued, Refusal, Reply, wait_until

MEGABYTE = 1 << 20


def test_a_socket_that_is_not_read_is_dropped_and_a_new_one_gets_the_reply(app, ada, chat, console):
    reply = console.run(
        f"Message.objects.create(conversation_id={chat!r}, role='assistant',"
        f" content=' ' * {MEGABYTE // 2}).id"
    )
    logged = len(app.log)
    with ada.socket() as stalled:  # Its library stops reading once 16 messages are untaken.

        def is_dropped():
            with suppress(ConnectionClosed):
                stalled.send("watch", message_id=reply)
            return "its client had stopped reading" in app.log[logged:]

        wait_until(is_dropped, "the socket to be dropped", pause=0.03)
        with suppress(ConnectionClosed):
            for _ in stalled.connection:
                pass
    with ada.socket() as tab:
        tab.watch(reply)
        assert len(tab.ended(reply)["content"]) == MEGABYTE // 2


def test_a_download_is_read_from_disk_only_as_fast_as_it_is_taken(app, ada, chat, console):
    size = 48 * MEGABYTE
    file_id, path = console.run(f"""
        from django.core.files.base import ContentFile
        owner = Conversation.objects.get(id={chat!r}).owner
        file = File(owner=owner, name="large", size={size}, status="failed")
        file.content.save("large", ContentFile(bytes({size})))
        file.pk, file.content.path
    """)
    address = f"api/files/{file_id}/content"
    with ada.stream("GET", address) as slow:
        assert len(ada.get(address).content) == size  # begun later, and ended first
        places = [file.position for file in app.child("web").open_files() if file.path == path]
        assert 0 < min(places, default=size) < size
        assert len(slow.read()) == size
    ada.call("DELETE", f"files/{file_id}")


def test_past_the_engines_own_queue_people_get_the_next_positions_and_then_answers(ada, scripted):
    gate, is_full, admitted = Gate(), True, []

    def answer(body):
        if is_full:
            return Refusal(429, "The queue is full.", "queue_full")
        admitted.append(body["messages"][-1]["content"])
        return Reply("Done")

    def position(reply):
        return (reply["waiting"] or {}).get("position")

    scripted.script(Reply(Queued(7), gate, "Done"), *[answer] * 1000)
    replies = []
    for expected in (7, 8, 9, 10):
        replies.append(ada.say(ada.new_chat(), f"Number {expected}"))
        ada.message_when(replies[-1], lambda reply, expected=expected: position(reply) == expected)
    is_full = False
    gate.open()
    assert [ada.finished(reply)["content"] for reply in replies] == ["Done"] * 4
    assert sorted(admitted) == ["Number 10", "Number 8", "Number 9"]
