"""How often the answer cache matches a question, rightly and wrongly, and how fast."""
