import secrets

from django.contrib.auth.models import Group
from django.db import models
from django.utils import timezone

from chatapp.accounts.models import User
from chatapp.conversations.models import TITLE_LENGTH, Conversation, Message, Project
from retrieval.reading.omissions import in_words

NAME_LENGTH = 1000  # a synced file's name is its path
READER_VERSION = 1
"""Raise it when documents are read differently, and those that are stored are read again."""


def reader_version() -> int:
    return READER_VERSION


def new_file_id() -> str:
    return f"file-{secrets.token_hex(12)}"


def new_base_id() -> str:
    return f"vs_{secrets.token_hex(12)}"


def new_lineage() -> str:
    return secrets.token_hex(16)


def new_index_name() -> str:
    return f"hearth-{secrets.token_hex(8)}"


class File(models.Model):
    class Kind(models.TextChoices):
        DOCUMENT = "document"
        IMAGE = "image"
        RECORDING = "recording"

    class Status(models.TextChoices):
        QUEUED = "queued"
        READING = "reading"
        READY = "ready"
        FAILED = "failed"

    id = models.CharField(primary_key=True, max_length=32, default=new_file_id)
    owner = models.ForeignKey(User, models.CASCADE, related_name="files")
    name = models.CharField(max_length=NAME_LENGTH)
    size = models.PositiveBigIntegerField()
    sha256 = models.CharField(max_length=64, db_index=True)  # as it was uploaded
    media_type = models.CharField(max_length=100)  # from its content
    kind = models.CharField(max_length=16, choices=Kind, default=Kind.DOCUMENT)
    details = models.JSONField(default=dict, blank=True)  # what its kind has to add
    content = models.FileField(max_length=200)
    purpose = models.CharField(max_length=32, default="user_data")  # as /v1 was told
    created_at = models.DateTimeField(default=timezone.now)
    # After this it lasts only while a message or a knowledge base holds it. Null: until deleted.
    kept_until = models.DateTimeField(null=True, db_index=True)
    has_expiry = models.BooleanField(default=False)  # a program chose `kept_until`

    status = models.CharField(max_length=16, choices=Status, default=Status.QUEUED)
    progress = models.FloatField(default=0)
    error = models.TextField(blank=True)
    # The last that tried. A document with an earlier one is outdated.
    reader_version = models.PositiveSmallIntegerField(default=reader_version, db_index=True)
    revision = models.PositiveIntegerField(default=0)  # how often its reading has been replaced
    omissions = models.JSONField(default=dict, blank=True)  # counts, by `Omitted`
    embedder = models.CharField(max_length=500, blank=True)  # which made its passages' vectors
    next_embedder = models.CharField(max_length=500, blank=True)  # and their `next_vector`
    is_cut = models.BooleanField(default=False)  # all of its passages are stored
    is_indexed = models.BooleanField(default=False)
    terms_version = models.PositiveSmallIntegerField(default=0, db_index=True)  # in the index
    pages = models.PositiveIntegerField(null=True)
    tokens = models.PositiveIntegerField(default=0)  # roughly, in a prompt

    class Meta:
        indexes = [models.Index("status", "is_indexed", name="file_state")]

    def __str__(self) -> str:
        return self.id

    @property
    def is_pending(self) -> bool:
        return self.status in PENDING

    @property
    def omissions_in_words(self) -> str:
        return in_words(self.omissions)

    @property
    def is_outdated(self) -> bool:
        return self.kind == File.Kind.DOCUMENT and self.reader_version < READER_VERSION


PENDING = (File.Status.QUEUED, File.Status.READING)


class BasePassage(models.Model):
    number = models.PositiveIntegerField()
    page = models.PositiveIntegerField(null=True)
    heading = models.TextField(blank=True)
    overlap = models.PositiveIntegerField(default=0)  # characters that the one before has too
    digest = models.BigIntegerField(db_index=True)  # of what is embedded
    text = models.TextField()
    vector = models.BinaryField(null=True)  # float16

    class Meta:
        abstract = True

    @property
    def fresh_text(self) -> str:
        return self.text[self.overlap :].strip("\n")


class Passage(BasePassage):
    """A chunk of a file, with its vector, from which the index can be built again."""

    file = models.ForeignKey(File, models.CASCADE, related_name="passages", db_index=False)
    next_vector = models.BinaryField(null=True)  # while the embedder is being changed

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint("file", "number", name="passage_stored_once")]

    def __str__(self) -> str:
        return f"passage {self.number} of {self.file_id}"


class Table(models.Model):
    """One of a file's tables, whose rows are in its `TableStore`."""

    file = models.ForeignKey(File, models.CASCADE, related_name="tables", db_index=False)
    number = models.PositiveIntegerField()
    rows = models.PositiveBigIntegerField()
    description = models.JSONField()  # a `retrieval.tables.schema.Table`

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint("file", "number", name="table_stored_once")]

    def __str__(self) -> str:
        return f"table {self.number} of {self.file_id}"


class TableStore(models.Model):
    """The rows of a file's tables. Like an upload, it is stored first and never changes."""

    file = models.ForeignKey(File, models.CASCADE, related_name="table_stores", db_index=False)
    content = models.FileField(max_length=200)
    is_draft = models.BooleanField(default=False)  # it belongs to the file's `Rereading`

    class Meta:
        constraints = [models.UniqueConstraint("file", "is_draft", name="one_table_store")]

    def __str__(self) -> str:
        return f"tables of {self.file_id}"


class Rereading(models.Model):
    """A new reading of a ready file. It gathers beside the old one, and then replaces it."""

    file = models.OneToOneField(File, models.CASCADE, related_name="+")
    reader_version = models.PositiveSmallIntegerField()
    embedder = models.CharField(max_length=500)
    is_cut = models.BooleanField(default=False)  # all of its passages and tables are stored
    tokens = models.PositiveIntegerField(default=0)
    omissions = models.JSONField(default=dict)
    tables = models.JSONField(default=list)  # their descriptions

    def __str__(self) -> str:
        return f"rereading of {self.file_id}"


class DraftPassage(BasePassage):
    rereading = models.ForeignKey(
        Rereading, models.CASCADE, related_name="passages", db_index=False
    )

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint("rereading", "number", name="drafted_once")]

    def __str__(self) -> str:
        return f"passage {self.number} of rereading {self.rereading_id}"


class Attachment(models.Model):
    message = models.ForeignKey(Message, models.CASCADE, related_name="attachments")
    file = models.ForeignKey(File, models.CASCADE, related_name="attachments")

    class Meta:
        constraints = [models.UniqueConstraint("message", "file", name="attached_once")]

    def __str__(self) -> str:
        return f"{self.file_id} on message {self.message_id}"


class KnowledgeBase(models.Model):
    id = models.CharField(primary_key=True, max_length=32, default=new_base_id)
    owner = models.ForeignKey(User, models.CASCADE, related_name="knowledge_bases")
    name = models.CharField(max_length=TITLE_LENGTH)
    description = models.TextField(blank=True)
    metadata = models.JSONField(default=dict, blank=True)  # a program's own, through /v1
    groups = models.ManyToManyField(Group, blank=True, related_name="knowledge_bases")
    conversations = models.ManyToManyField(Conversation, related_name="knowledge_bases")
    projects = models.ManyToManyField(Project, related_name="knowledge_bases")
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name


class Entry(models.Model):
    """A file's place in a knowledge base."""

    base = models.ForeignKey(KnowledgeBase, models.CASCADE, related_name="entries")
    file = models.ForeignKey(File, models.CASCADE, related_name="entries")
    # Versions of one document share it. Once a version is read, it replaces those before it.
    lineage = models.CharField(max_length=32, default=new_lineage)
    is_synced = models.BooleanField(default=False)  # it goes when it leaves its folder
    # Where it was synced from, percent-encoded since a path need not be text. 0.1.0 did not say.
    folder = models.TextField(blank=True)
    path = models.TextField(blank=True)  # within the folder
    mount = models.TextField(blank=True)  # the mount point of the drive that it was on
    batch = models.CharField(max_length=32, blank=True)  # in which /v1 added it
    attributes = models.JSONField(default=dict, blank=True)  # a program's own, through /v1
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint("base", "file", name="entered_once")]

    def __str__(self) -> str:
        return f"{self.file_id} in {self.base_id}"


class IndexState(models.Model):
    """One row: which index `File.is_indexed` speaks of. A rebuilt one has a new name."""

    name = models.CharField(max_length=32, default=new_index_name)
    embedder = models.CharField(max_length=500)
    dimensions = models.PositiveIntegerField(null=True)  # unknown for an empty index of 0.1.0
    retired = models.JSONField(default=list)  # earlier names, whose collections are to be dropped

    def __str__(self) -> str:
        return self.name


class Removal(models.Model):
    """A deleted file whose vectors may still be in the index, where no search can reach them."""

    file_id = models.CharField(primary_key=True, max_length=32)

    def __str__(self) -> str:
        return f"removal of {self.file_id}"


class Source(models.Model):
    """What a model was shown with a message, besides anyone's words. It goes with its file."""

    message = models.ForeignKey(Message, models.CASCADE, related_name="sources")
    kind = models.CharField(max_length=32)
    file = models.ForeignKey(File, models.CASCADE, null=True, related_name="+")
    title = models.TextField(blank=True)
    page = models.PositiveIntegerField(null=True)
    url = models.TextField(blank=True)
    text = models.TextField(blank=True)
    data = models.JSONField(default=dict, blank=True)  # what its kind has to add

    class Meta:
        app_label = "history"
        db_table = "history_material"

    def __str__(self) -> str:
        return f"{self.kind} for message {self.message_id}"


class FinishedPart(models.Model):
    """What a model made of one part of a file. It is kept until its reply no longer needs it."""

    reply = models.ForeignKey(Message, models.CASCADE, related_name="+", db_index=False)
    file = models.ForeignKey(File, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64)  # of what was asked
    result = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint("reply", "file", "digest", name="finished_once")]

    def __str__(self) -> str:
        return f"part of {self.file_id} for reply {self.reply_id}"
