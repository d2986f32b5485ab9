from django.db import models
from django.utils import timezone

from chatapp.conversations.models import Conversation, Message


class Summary(models.Model):
    """The model's account of a branch, from its root to `through`."""

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="+")
    through = models.OneToOneField(Message, models.CASCADE, related_name="+")
    depth = models.PositiveIntegerField()  # of `through`
    parts = models.JSONField(default=list)  # each a summaries.Part, oldest first

    class Meta:
        indexes = [models.Index("conversation", "depth", name="summary_depth")]

    def __str__(self) -> str:
        return f"summary through message {self.through_id}"

    @property
    def text(self) -> str:
        return "\n".join(part["text"] for part in self.parts)


class Compaction(models.Model):
    """What stands in for a branch up to `through`, in the prompts from `anchor` on.

    Tying it to where the conversation stood lets an earlier edit keep its own, fuller window.
    It never changes, so that those prompts keep their start.
    """

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="compactions")
    anchor = models.ForeignKey(Message, models.CASCADE, related_name="+")
    through = models.ForeignKey(Message, models.CASCADE, related_name="+")
    depth = models.PositiveIntegerField()  # of `through`
    # When the job was late, this is missing or ends before `through`.
    summary = models.ForeignKey(Summary, models.CASCADE, null=True, related_name="+")
    kept = models.JSONField(default=list)  # the person's statements, word for word
    verdicts = models.JSONField(default=dict)  # the judge's, so that it is asked only once
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"compaction through message {self.through_id}"

    @property
    def summary_text(self) -> str:
        return self.summary.text if self.summary else ""


class Notes(models.Model):
    """What was chosen for the prompt of a person's message, to render it the same ever after."""

    message = models.OneToOneField(Message, models.CASCADE, primary_key=True)
    compaction = models.ForeignKey(Compaction, models.SET_NULL, null=True, related_name="+")
    recalled = models.JSONField(default=list)  # texts of old turns
    standing_memories = models.JSONField(default=list)  # ids, for the system message
    added_memories = models.JSONField(default=list)  # ids, beside this message

    def __str__(self) -> str:
        return f"notes for message {self.message_id}"


class Embedding(models.Model):
    """The vectors of a message's passages. It can be lost and made again."""

    message = models.OneToOneField(Message, models.CASCADE, primary_key=True)
    method = models.CharField(max_length=200)  # the model, and how passages were cut
    count = models.PositiveIntegerField()
    vectors = models.BinaryField()  # float16 [count, dimensions]

    def __str__(self) -> str:
        return f"embedding of message {self.message_id}"
