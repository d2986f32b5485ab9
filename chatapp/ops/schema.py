"""Bringing the database up to date: once, however many processes start together."""

import sys

from django.core.management import call_command
from django.db import Error, connection
from django.db.migrations.executor import MigrationExecutor

from chatapp.backups.archive import BackupError
from chatapp.backups.databases import alone, prepare_sqlite
from chatapp.backups.folder import back_up_before_upgrade
from chatapp.base import reserve
from chatapp.base.config import ConfigError


def migrate() -> None:
    """Raise ConfigError unless the schema is now exactly this version's."""
    try:
        with reserve.lent(), alone():  # Hearth must start on a full disk, for people to delete
            if connection.vendor == "sqlite":
                prepare_sqlite()
                connection.cursor().execute("PRAGMA journal_mode=WAL")
            executor = MigrationExecutor(connection)
            _refuse_newer(executor)
            if executor.migration_plan(executor.loader.graph.leaf_nodes()):
                if executor.loader.applied_migrations:
                    _back_up()
                _apply()
    except Error as error:
        name = connection.settings_dict["NAME"]
        raise ConfigError(f"The database {name} cannot be opened: {error}") from error


def _back_up() -> None:
    try:
        path = back_up_before_upgrade()
    except BackupError as error:
        raise ConfigError(f"The database is not upgraded without a backup. {error}") from error
    print(f"Upgrading the database. It is backed up in {path}.", file=sys.stderr)


def _apply() -> None:
    try:
        call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
    except Exception as error:
        raise ConfigError(
            f"A migration failed, so Hearth will not start: {error}\n"
            "That migration was rolled back, and your data is intact."
        ) from error


def _refuse_newer(executor: MigrationExecutor) -> None:
    loader = executor.loader
    if unknown := sorted(set(loader.applied_migrations) - set(loader.disk_migrations)):
        app, name = unknown[0]
        raise ConfigError(
            f"The database was last used by a newer Hearth (it has migration {app}.{name}). "
            "Install that version again, or restore a backup made by this one."
        )
