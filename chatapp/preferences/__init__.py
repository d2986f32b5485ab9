"""A person's defaults and projects."""
