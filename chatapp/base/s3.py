"""Uploads in an S3-compatible store."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from django.conf import settings
from storages.backends.s3 import S3Storage

from chatapp.base import filestore
from chatapp.base.errors import UnavailableError

_MEMORY_BYTES = 4 << 20  # of a download, which goes to disk beyond that
_INSTALLATION = "installation"


def _mark() -> str | None:
    note = filestore.Note.read()
    return hashlib.sha256(note.pairing.encode()).hexdigest()[:16] if note else None


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (Boto3Error, BotoCoreError, ClientError) as error:
        cause = error.response["Error"].get("Code") if isinstance(error, ClientError) else None
        raise UnavailableError(
            f"The store of uploads cannot be used now ({cause or type(error).__name__})."
        ) from error


class Storage(S3Storage):  # type: ignore[misc]
    """Uses only the keys that it is given, and fails with errors that a person can be shown."""

    def __init__(self) -> None:
        config = settings.CONFIG
        address = urlsplit(config.s3_url or "")
        bucket, _, folder = address.path.strip("/").partition("/")
        super().__init__(
            endpoint_url=f"{address.scheme}://{address.netloc}",
            bucket_name=bucket,
            location=folder,
            region_name=config.s3_region,
            access_key=config.s3_key_id,
            secret_key=config.s3_secret,
            security_token=None,
            session_profile=None,
            max_memory_size=_MEMORY_BYTES,
            client_config=Config(
                s3={"addressing_style": "path"},
                connect_timeout=5,
                retries={"mode": "standard", "total_max_attempts": 3},
                # Many compatible stores refuse Amazon's newer checksums.
                request_checksum_calculation="when_required",
                response_checksum_validation="when_required",
            ),
        )

    @_explained()
    def _open(self, name: str, mode: str = "rb") -> Any:
        content = super()._open(name, mode)
        content.seek(0)  # downloads it, so that a failure comes here and not at some later read
        return content

    @_explained()
    def _save(self, name: str, content: Any) -> Any:
        filestore.become_writer()
        return super()._save(name, content)

    def get_object_parameters(self, name: str) -> dict[str, Any]:
        """Each object names its installation, in case another has been given the same folder."""
        return {"Metadata": {_INSTALLATION: mark}} if (mark := _mark()) else {}

    def listing(self) -> Iterator[tuple[str, float]]:
        users = self._normalize_name("users/")
        with _explained():
            for item in self.bucket.objects.filter(Prefix=users):
                yield f"users/{item.key.removeprefix(users)}", item.last_modified.timestamp()

    @_explained()
    def delete_orphan(self, name: str) -> None:
        item = self.bucket.Object(self._normalize_name(name))
        # One with no mark may be from another installation that still runs version 0.1.0.
        if (mark := _mark()) and item.metadata.get(_INSTALLATION) == mark:
            item.delete()

    @_explained()
    def abort_unfinished(self, begun_before: float) -> None:
        """The parts of a large upload are kept, unlisted, until it is completed or aborted."""
        for upload in self.bucket.multipart_uploads.filter(Prefix=self._normalize_name("users/")):
            # SeaweedFS dates only the parts.
            parts = (part.last_modified for part in upload.parts.all())
            begun = upload.initiated or min(parts, default=None)
            if begun and begun.timestamp() < begun_before:
                upload.abort()

    delete = _explained()(S3Storage.delete)
    exists = _explained()(S3Storage.exists)
    listdir = _explained()(S3Storage.listdir)
    size = _explained()(S3Storage.size)
