"""DrawingML: the shapes, tables, charts and diagrams that Word, PowerPoint and Excel share."""

from retrieval.reading.formats.drawings.objects import embedded
from retrieval.reading.formats.drawings.shapes import read

__all__ = ["embedded", "read"]
