"""Sound and pictures to text, and text to sound."""
