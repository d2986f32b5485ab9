"""How often the answer cache gives a reply, rightly and wrongly, and what its drafts save."""
