import secrets
import uuid

from django.db import models
from django.utils import timezone

from chatapp.accounts.models import User
from chatapp.base.days import ZONE_LENGTH, Day

MAX_INSTRUCTIONS = 20_000


MAX_PROJECTS = 1000  # of one person, whose list is not paged
TITLE_LENGTH = 200
_DERIVED_ID = 5  # the version of such a UUID


class Project(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    owner = models.ForeignKey(User, models.CASCADE, related_name="projects")
    name = models.CharField(max_length=TITLE_LENGTH)
    instructions = models.TextField(blank=True)
    base_lost_at = models.DateTimeField(null=True)  # as a conversation's
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"project {self.id}"


class Conversation(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    owner = models.ForeignKey(User, models.CASCADE, related_name="conversations")
    project = models.ForeignKey(Project, models.SET_NULL, null=True, related_name="conversations")
    title = models.CharField(max_length=TITLE_LENGTH, blank=True)
    title_is_final = models.BooleanField(default=False)  # the title job leaves it alone
    renamed_at = models.DateTimeField(null=True)  # null while its title is made from a message
    base_lost_at = models.DateTimeField(null=True)  # when a knowledge base that it used went
    pinned = models.BooleanField(default=False)
    archived = models.BooleanField(default=False)
    # The end of the current branch.
    leaf = models.ForeignKey("Message", models.DO_NOTHING, null=True, related_name="+")
    reply_settings = models.JSONField(default=dict, blank=True)  # a ReplySettings
    source_id = models.CharField(max_length=200, blank=True)  # what an import knew it as
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)  # when a message was last added

    class Meta:
        indexes = [models.Index("owner", "updated_at", "id", name="conversation_recency")]
        constraints = [
            models.UniqueConstraint(
                fields=["owner", "source_id"],
                condition=~models.Q(source_id=""),
                name="conversation_imported_once",
            )
        ]

    def __str__(self) -> str:
        return f"conversation {self.id}"


class Role(models.TextChoices):
    USER = "user"
    ASSISTANT = "assistant"


class Status(models.TextChoices):
    QUEUED = "queued"
    STREAMING = "streaming"
    COMPLETE = "complete"
    STOPPED = "stopped"
    BLOCKED = "blocked"
    FAILED = "failed"


LIVE = (Status.QUEUED, Status.STREAMING)


class Message(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="messages")
    # Messages go with their conversation. A cascade here would cost a query for each level.
    parent = models.ForeignKey("self", models.DO_NOTHING, null=True, related_name="children")
    depth = models.PositiveIntegerField(default=0)  # how many ancestors it has
    role = models.CharField(max_length=16, choices=Role)
    content = models.TextField(blank=True)  # of a reply: the text released to the person
    status = models.CharField(max_length=16, choices=Status, default=Status.COMPLETE)
    model = models.CharField(max_length=500, blank=True)
    finish_reason = models.CharField(max_length=16, blank=True)
    error = models.TextField(blank=True)  # why it failed
    waiting = models.JSONField(null=True, blank=True)  # a Waiting
    trace = models.JSONField(null=True, blank=True)  # a Trace
    moderation = models.JSONField(null=True, blank=True)  # a Moderation
    citations = models.JSONField(default=list, blank=True)
    citations_pending = models.BooleanField(null=True)  # a job is still to attach them
    passages_read = models.JSONField(null=True, blank=True)  # Citations that no judge ruled on
    tool_calls = models.JSONField(default=list, blank=True)
    removed_files = models.PositiveIntegerField(null=True)  # how many it has lost since it was sent
    # Of a reply: where it was asked for.
    time_zone = models.CharField(max_length=ZONE_LENGTH, null=True)  # noqa: DJ001
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index("conversation", "depth", name="message_depth")]

    def __str__(self) -> str:
        return f"message {self.id}"

    @property
    def is_live(self) -> bool:
        return self.status in LIVE

    @property
    def day(self) -> Day:
        return Day.at(self.created_at, self.time_zone)

    @property
    def is_imported(self) -> bool:
        """An import derives its ids from the export's, and Hearth's own are random."""
        return self.id.version == _DERIVED_ID


def uncited() -> dict[str, object]:
    """The columns of a reply whose words are withdrawn, or are to be cited anew."""
    return {"citations": [], "passages_read": [], "citations_pending": False}


class Feedback(models.Model):
    class Rating(models.TextChoices):
        UP = "up"
        DOWN = "down"

    message = models.OneToOneField(Message, models.CASCADE, primary_key=True)
    rating = models.CharField(max_length=8, choices=Rating)
    comment = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"thumb {self.rating} on message {self.message_id}"


def new_share_id() -> str:
    return secrets.token_urlsafe(18)


class Share(models.Model):
    """A read-only link to a branch as it stood. Whoever knows the id can read it."""

    id = models.CharField(primary_key=True, max_length=32, default=new_share_id)
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="shares")
    title = models.CharField(max_length=TITLE_LENGTH, blank=True)
    excerpts = models.JSONField(default=list)  # each a shares.Excerpt
    public = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"share of conversation {self.conversation_id}"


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

    class Meta:
        app_label = "turns"

    def __str__(self) -> str:
        return f"turn for message {self.reply_id}"
