from django.db import models
from django.utils import timezone

from chatapp.conversations.models import Message


class Turn(models.Model):
    """The writing of one reply. Whoever holds its lease is the only one who may add to it."""

    reply = models.OneToOneField(Message, models.CASCADE, primary_key=True)
    reply_settings = models.JSONField(default=dict)  # a ReplySettings, as it was when asked
    seed = models.BigIntegerField()  # so that a reply which resumes is the same reply
    raw = models.TextField(blank=True)  # the model's output; the reply has what was released
    raw_start = models.PositiveIntegerField(default=0)  # its length when Continue was last pressed
    asked_at = models.DateTimeField(default=timezone.now)
    # It starts only once this earlier reply has ended.
    after = models.ForeignKey(Message, models.SET_NULL, null=True, related_name="+")
    failures = models.PositiveIntegerField(default=0)
    lease = models.UUIDField(null=True)
    # When it may next be claimed: the end of the lease, if there is one. Null once it has ended.
    due_at = models.DateTimeField(null=True, db_index=True)

    def __str__(self) -> str:
        return f"turn for message {self.reply_id}"
