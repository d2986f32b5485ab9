"""Compares Hearth's reading of a folder of documents with that of independent programs."""
