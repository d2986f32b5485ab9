"""Spreadsheets. Each format's reader finds cells and a `Sheet`, of which `grid` makes the parts."""
