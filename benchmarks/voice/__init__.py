"""Measures speech recognition, speech and hands-free talk, for docs/results.md.

The word error rate ignores case and punctuation. The clip goes through the API, with the model
loaded. The times to the first sound are of hands-free turns in Chromium, with synthetic speech as
the microphone.
"""
