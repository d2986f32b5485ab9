"""Searching the web and reading its pages, without reaching into the private network."""
