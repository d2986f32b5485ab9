"""What each group of people may do, the moderation that enforces it, and its review."""
