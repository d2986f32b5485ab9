"""The panel's pages for people and the ways in which they sign in."""
