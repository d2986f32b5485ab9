"""Filling an empty database from a backup: migrate to where it was made, insert, migrate on."""

from functools import partial
from typing import Any
from zipfile import ZipFile

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import Error, connection, models, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader

from chatapp.accounts.sealing import reseal
from chatapp.backups import archive, tables
from chatapp.backups.archive import BackupError, Manifest


def refuse_newer(manifest: Manifest) -> None:
    if unknown := sorted(set(manifest.migrations) - set(MigrationLoader(None).disk_migrations)):
        app, name = unknown[0]
        raise BackupError(
            f"This backup was made by a newer Hearth (it has migration {app}.{name}). "
            "Upgrade, then restore it."
        )


def load(backup: ZipFile, manifest: Manifest) -> None:
    by_table = _migrate(only=set(manifest.migrations))
    if odd := sorted(by_table.keys() ^ manifest.rows.keys()):
        raise BackupError(f"The backup is damaged: its tables and migrations differ at {odd[0]}.")
    with transaction.atomic():
        # By name, so conversations come before messages, whose search trigger reads them.
        for table in sorted(by_table):
            _fill(by_table[table], backup, manifest)
        for statement in connection.ops.sequence_reset_sql(no_style(), list(by_table.values())):
            tables.execute(statement)
        connection.check_constraints()
    _migrate()
    call_command("migrate", verbosity=0, skip_checks=True)  # adds new models' permissions


def _migrate(only: set[tuple[str, str]] | None = None) -> dict[str, type[models.Model]]:
    """Apply these migrations, or all, and return the models that they make, by table."""
    executor = MigrationExecutor(connection, _settle)
    leaves = executor.loader.graph.leaf_nodes()
    plan = [
        (migration, backwards)
        for migration, backwards in executor.migration_plan(leaves)
        if only is None or (migration.app_label, migration.name) in only
    ]
    made = executor.migrate(leaves, plan).apps.get_models(include_auto_created=True)
    return {model._meta.db_table: model for model in made if not model._meta.proxy}


def _settle(action: str, *_: Any) -> None:
    """PostgreSQL alters no table whose rows await their checks, and here all is one transaction."""
    if action == "apply_success" and connection.vendor == "postgresql":
        connection.check_constraints()


def _fill(model: type[models.Model], backup: ZipFile, manifest: Manifest) -> None:
    table = model._meta.db_table
    try:
        with backup.open(archive.TABLES + table) as entry:
            lines = iter(entry)
            if settings.CONFIG.secret_key not in (None, manifest.secret_key):
                lines = map(partial(reseal, old_key=manifest.secret_key), lines)
            if (count := tables.read(model, lines)) != manifest.rows[table]:
                raise ValueError(f"it has {count:,} rows of {manifest.rows[table]:,}")
    except (Error, TypeError, ValidationError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise BackupError(f"The table {table} cannot be restored: {cause}.") from error
