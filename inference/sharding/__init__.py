"""One model over several processes, called ranks. Rank 0 is the engine; the others follow it."""
