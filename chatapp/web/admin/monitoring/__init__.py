"""The panel's pages for monitoring."""
