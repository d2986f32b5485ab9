"""Which kind of document a stored file is rewritten as."""

from collections.abc import Callable
from contextlib import closing

from chatapp.knowledge import files, kinds
from chatapp.knowledge.models import File
from chatapp.turns.rewriting import documents, pieces, word
from chatapp.turns.rewriting.documents import Document
from retrieval.reading import encodings, signatures
from retrieval.reading.formats import mail

_HEAD_BYTES = 1 << 16


def read(file: File, most: int, progress: Callable[[float], None]) -> Document:
    """No paragraph has much more than `most` tokens. It may take as long as the first reading."""
    if file.kind != File.Kind.DOCUMENT:
        words = "\n\n".join(passage.fresh_text for passage in file.passages.defer("vector"))
        return Document(list(pieces.of_text(words + "\n", most, is_markdown=False)), ".txt", True)
    with files.on_disk(file) as path:
        if file.media_type == signatures.TEXT:
            content = path.read_bytes()
            is_mail = mail.is_mail(content[:_HEAD_BYTES])
            if not is_mail and (found := documents.of_text(file, encodings.decode(content), most)):
                return found
        elif file.media_type == signatures.ZIP and (kept := word.read(path.read_bytes(), most)):
            return kept
        with closing(kinds.blocks(file, path, progress)) as blocks:
            return Document(list(pieces.of_blocks(blocks, most)), ".md", True)
