"""Finding text by its meaning and its words. Knows nothing of users or the database."""
