"""A question on a table is answered by a query, which the model fills in and Hearth runs."""
