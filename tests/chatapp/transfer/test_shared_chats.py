"""An import that completes a chat which has been shared."""

from chatapp.conversations.models import Message
from chatapp.sharing import shares
from tests.chatapp.transfer.exports import bring_in, last_reply, shown, zipped
from tests.chatapp.transfer.test_parts import WITH_FILES, ZIP


def test_a_link_shows_what_it_did_until_moderation_takes_some_away(user):
    bring_in(user, WITH_FILES)
    reply, said = last_reply(user), shown(user)
    link = shares.create(user, reply.conversation_id, public=False, title="Cats", token=None)
    before = shares.view(link)
    assert [message.content for message in before.messages] == said

    bring_in(user, zipped(ZIP))
    link.refresh_from_db()
    assert shown(user)[0] != said[0]
    assert shares.view(link) == before

    Message.objects.filter(id=reply.parent_id).update(content="[removed]")
    assert [message.content for message in shares.view(link).messages] == said[1:]
