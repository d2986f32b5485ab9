import django.db.models.deletion
from django.db import migrations, models

import chatapp.knowledge.models


class Migration(migrations.Migration):
    dependencies = [
        ("knowledge", "0004_renewal"),
    ]

    operations = [
        migrations.AddField(
            model_name="file",
            name="omissions",
            field=models.JSONField(blank=True, default=dict),
        ),
        # The files that are here already get 0, and so are read again.
        migrations.AddField(
            "file", "reader_version", models.PositiveSmallIntegerField(db_index=True, default=0)
        ),
        migrations.AlterField(
            model_name="file",
            name="reader_version",
            field=models.PositiveSmallIntegerField(
                db_index=True, default=chatapp.knowledge.models.reader_version
            ),
        ),
        migrations.AddField(
            model_name="file",
            name="revision",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.CreateModel(
            name="Rereading",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("reader_version", models.PositiveSmallIntegerField()),
                ("embedder", models.CharField(max_length=500)),
                ("is_cut", models.BooleanField(default=False)),
                ("tokens", models.PositiveIntegerField(default=0)),
                ("omissions", models.JSONField(default=dict)),
                ("tables", models.JSONField(default=list)),
                (
                    "file",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="knowledge.file",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="DraftPassage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("page", models.PositiveIntegerField(null=True)),
                ("heading", models.TextField(blank=True)),
                ("overlap", models.PositiveIntegerField(default=0)),
                ("digest", models.BigIntegerField(db_index=True)),
                ("text", models.TextField()),
                ("vector", models.BinaryField(null=True)),
                (
                    "rereading",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="passages",
                        to="knowledge.rereading",
                    ),
                ),
            ],
            options={
                "ordering": ["number"],
                "constraints": [
                    models.UniqueConstraint(
                        models.F("rereading"), models.F("number"), name="drafted_once"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Table",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("rows", models.PositiveBigIntegerField()),
                ("description", models.JSONField()),
                (
                    "file",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tables",
                        to="knowledge.file",
                    ),
                ),
            ],
            options={
                "ordering": ["number"],
                "constraints": [
                    models.UniqueConstraint(
                        models.F("file"), models.F("number"), name="table_stored_once"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="TableStore",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("content", models.FileField(max_length=200, upload_to="")),
                ("is_draft", models.BooleanField(default=False)),
                (
                    "file",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="table_stores",
                        to="knowledge.file",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.F("file"), models.F("is_draft"), name="one_table_store"
                    )
                ],
            },
        ),
    ]
