"""Imports that arrive by upload."""

import logging

from django.core.files.storage import default_storage
from django.core.files.uploadedfile import UploadedFile
from django.db import transaction

from chatapp.accounts.models import User
from chatapp.base import outages
from chatapp.base.errors import ConflictError, InvalidError
from chatapp.base.jobs.registry import enqueue, job
from chatapp.base.text import storable
from chatapp.plans import storage
from chatapp.transfer.importing import fail, run_import
from chatapp.transfer.limits import MAX_WAITING_IMPORTS, UnreadableError
from chatapp.transfer.models import Import
from chatapp.transfer.reading.export_file import check_file_size

logger = logging.getLogger(__name__)


def start_import(user: User, upload: "UploadedFile[bytes]") -> Import:
    try:
        check_file_size(upload.size or 0)
    except UnreadableError as error:
        raise InvalidError(str(error)) from error
    if user.imports.filter(status=Import.Status.QUEUED).count() >= MAX_WAITING_IMPORTS:
        raise ConflictError(f"You have {MAX_WAITING_IMPORTS} imports waiting. Let them finish.")
    storage.claim(user, upload.size or 0)
    report = Import(owner=user, filename=storable(upload.name or "")[:255])
    try:
        default_storage.save(report.upload, upload)
        with transaction.atomic():
            report.save()
            enqueue(import_upload, {"import_id": str(report.id)}, owner=user)
    except BaseException:
        default_storage.delete(report.upload)
        raise
    return report


def _give_up(import_id: str) -> None:
    if report := Import.objects.filter(pk=import_id).first():
        if not report.has_ended:
            fail(
                report,
                "The server stopped each time that it read this file, and may lack the memory for "
                "it. What was imported is kept.",
            )
        default_storage.delete(report.upload)


@job("transfer.import", when_lost=_give_up)
def import_upload(import_id: str) -> None:
    report = Import.objects.filter(pk=import_id).first()
    if report is None:
        return
    if not report.has_ended:
        try:
            with default_storage.open(report.upload) as content:
                run_import(report, content)
        except Exception as error:
            if outages.is_waited_out(error):
                raise
            # The person is watching a progress bar, and must hear that it will not move again.
            logger.exception("Import %s failed", report.id)
            if Import.objects.filter(pk=import_id).exists():
                fail(
                    report,
                    f"The import stopped on a fault of the server ({type(error).__name__}). "
                    "Import the file again to add what is missing.",
                )
    default_storage.delete(report.upload)
