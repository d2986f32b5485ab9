"""OpenDocument: LibreOffice's texts, presentations and drawings, and what its sheets share."""
