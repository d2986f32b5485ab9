"""A file's tables with typed columns, and exact queries of them."""
