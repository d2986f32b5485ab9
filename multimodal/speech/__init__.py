"""Speech to text with Whisper, and text to speech with Piper, each in a process of its own."""
