"""Which kind of document a stored file is rewritten as."""

import re
from collections.abc import Callable
from contextlib import closing

from chatapp.accounts.models import User
from chatapp.knowledge import access, files, kinds
from chatapp.knowledge.models import File
from chatapp.turns.rewriting import documents, pieces, word
from chatapp.turns.rewriting.documents import Document
from retrieval.reading import encodings, signatures
from retrieval.reading.formats import mail

_HEAD_BYTES = 1 << 16
_RTF = re.compile(rb"(\xef\xbb\xbf)?\s*\{\\rtf")


def read(user: User, file: File, most: int, progress: Callable[[float], None]) -> Document:
    """No paragraph has much more than `most` tokens. It may take as long as the first reading."""
    if file.kind != File.Kind.DOCUMENT:
        words = "\n\n".join(passage.fresh_text for passage in file.passages.defer("vector"))
        return Document(list(pieces.of_text(words + "\n", most, is_markdown=False)), ".txt", True)
    with files.on_disk(file) as path:
        # These keep all that a file holds, and so also what is hidden in it.
        kept_as = file.media_type if access.may_use_original(user, file) else None
        if kept_as == signatures.TEXT:
            content = path.read_bytes()
            head = content[:_HEAD_BYTES]
            is_plain = not (mail.is_mail(head) or _RTF.match(head))
            if is_plain and (found := documents.of_text(file, encodings.decode(content), most)):
                return found
        elif kept_as == signatures.ZIP and (kept := word.read(path.read_bytes(), most)):
            return kept
        with closing(kinds.blocks(file, path, progress)) as blocks:
            return Document(list(pieces.of_blocks(blocks, most)), ".md", True)
