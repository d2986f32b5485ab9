"""The panel's pages for policies and for the review queue."""
