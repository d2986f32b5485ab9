"""Dictation, replies read aloud, and recordings as files. Nothing here stores sound."""
