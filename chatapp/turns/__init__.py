"""The writing of replies. `pipeline.take_turn` shows the whole way."""
