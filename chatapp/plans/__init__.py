"""How much each person may use, and the record of what they did use."""
