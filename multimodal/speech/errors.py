"""Their messages are whole sentences, for the person who asked."""


class AudioError(Exception):
    """A recording cannot be used. Trying again will not help."""


class AudioTooLongError(AudioError):
    pass


class SpeechModelError(Exception):
    """A model cannot be had or loaded, or its process failed."""
