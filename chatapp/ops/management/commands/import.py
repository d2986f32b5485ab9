# ruff: noqa: N999 (Django names a command after its module)
import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import IO, Any

from django.core.management.base import BaseCommand, CommandError

from chatapp.accounts import people
from chatapp.base.text import storable
from chatapp.transfer.importing import run_import
from chatapp.transfer.models import Import


class Command(BaseCommand):
    help = "Import a person's conversations from an export of ChatGPT, Open WebUI or Hearth."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", metavar="NAME", help="who gets them; created if new")
        parser.add_argument("file", metavar="FILE", type=Path, help="a ZIP or JSON export")

    def handle(self, *_: Any, name: str, file: Path, **options: Any) -> None:
        is_new = people.find(name) is None
        with _open(file) as content:
            user = people.ensure(name)
            report = Import.objects.create(owner=user, filename=storable(file.name)[:255])
            try:
                run_import(report, content, _show_progress, any_size=True)
            finally:
                _show_progress(None)
                # No job will resume it, so it must not stay in the browser's list as running.
                if not report.has_ended:
                    report.delete()
        if report.status == Import.Status.FAILED:
            if is_new:
                user.delete()
            raise CommandError(f"{file}: {report.error} Nothing was imported.")
        if is_new:
            self.stderr.write(f"Created the user {name}. `hearth invite {name}` lets them sign in.")
        for problem in report.problems:
            self.stderr.write(problem)
        self.stdout.write(_counts(report))


def _open(file: Path) -> IO[bytes]:
    try:
        content = file.open("rb")
    except OSError as error:
        raise CommandError(f"Cannot read {file}: {error.strerror}.") from error
    if not content.seekable():
        content.close()
        raise CommandError(f"{file} is a pipe, and an export is read twice. Give a file.")
    return content


def _show_progress(report: Import | None) -> None:
    if sys.stderr.isatty():
        line = f"{report.get_status_display()} {report.progress:.0%}" if report else ""
        print(f"\r{line:<20}\r", end="", file=sys.stderr, flush=True)


def _counts(report: Import) -> str:
    others = {
        "Updated with new messages": report.updated,
        "Skipped, as imported before": report.skipped,
        "Skipped, as empty": report.empty,
        "Left out, as damaged": report.damaged,
        "Memories added": report.memories,
        "Files added": report.files,
        "Knowledge bases added": report.knowledge_bases,
    }
    conversations = f"{report.imported} conversation{'s' * (report.imported != 1)}"
    messages = f"{report.messages} message{'s' * (report.messages != 1)}"
    lines = [f"{label}: {count}." for label, count in others.items() if count]
    lines += [f"Not imported. {kind}: {count}." for kind, count in report.left_out.items()]
    return "\n".join([f"Imported {conversations} and {messages}.", *lines])
