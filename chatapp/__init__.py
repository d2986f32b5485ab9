"""The Django project: the only package that knows users or the database. Internal."""
