"""How fast the web app loads, opens a long chat and shows a long reply."""
