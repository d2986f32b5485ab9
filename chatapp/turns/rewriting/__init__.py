"""Whole files translated, proofread or otherwise rewritten, with the result as a file."""
