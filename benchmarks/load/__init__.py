"""The whole product under load, with every feature on, for docs/results.md.

Each measurement starts a `hearth up` with moderation, a word list, a system prompt, plans and the
answer cache on, and every other person has memories. It fails if a process restarts or logs a
traceback. The engine and the simulated people share the machine's cores.
"""
