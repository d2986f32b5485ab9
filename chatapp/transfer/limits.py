"""How much an import may hold, and the error for a file that cannot be imported."""

MAX_FILE_BYTES = 4 << 30
MAX_UNPACKED_BYTES = 4 << 30
MAX_ARCHIVE_ENTRIES = 200_000
MAX_CONVERSATION_CHARACTERS = 64 << 20
MAX_CONVERSATIONS = 500_000
MAX_WAITING_IMPORTS = 5  # for one person

# Real exports shrink about tenfold. Far more than that, in a large file, is a ZIP bomb.
MAX_PACKING_RATIO = 200
PACKING_RATIO_FROM_BYTES = 256 << 20


class UnreadableError(Exception):
    """A file, or one conversation in it, cannot be read. The message is for the person."""
