"""Measures speech recognition, speech and hands-free talk, for docs/voice.md."""
