"""From the bytes of an upload to JSON values, in bounded memory."""
