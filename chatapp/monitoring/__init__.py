"""How Hearth is doing: the dashboard, metrics, logs, the quality watch and alerts."""
