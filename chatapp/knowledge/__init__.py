"""Files, knowledge bases, and answering from them."""
