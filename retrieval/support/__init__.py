"""Which passages bear out a reply."""
