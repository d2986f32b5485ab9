"""The panel's pages for models."""
