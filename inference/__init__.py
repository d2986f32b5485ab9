"""Hearth's inference engine. Internal: programs reach it over HTTP, as docs/engine.md describes."""
