"""Further models beside the engine's own, loaded on demand within a memory budget.

Each runs as an engine in a process of its own. Unloading it therefore returns all of its memory,
and its crash is nobody else's.
"""
