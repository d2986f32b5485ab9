"""Running an installation: processes, migration, health and site settings."""
