"""A real S3 server (SeaweedFS) on loopback, with one bucket."""

import json
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from bootstrap.checks import SEAWEEDFS
from tests.support.engines import free_port
from tests.support.scripted_engine import wait_until

_KEY_ID, _SECRET, _BUCKET = "test-key", "test-secret", "hearth"
# The app's key may not make buckets, or SeaweedFS would make any that it is sent a file for.
_ACCOUNTS = [
    {"name": key, "credentials": [{"accessKey": key, "secretKey": _SECRET}], "actions": actions}
    for key, actions in {"admin": ["Admin"], _KEY_ID: ["Read", "Write", "List"]}.items()
]


class S3(ExitStack):
    def __enter__(self):
        try:
            self._start()
        except BaseException:
            self.close()
            raise
        return self

    def _start(self):
        if not (program := shutil.which(SEAWEEDFS) or shutil.which("weed")):
            pytest.skip("SeaweedFS is not installed, and ./run test needs micromamba to fetch it.")
        folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="hearth-s3-")))
        (folder / "accounts.json").write_text(json.dumps({"identities": _ACCOUNTS}))
        parts = ("master", "volume", "filer", "s3")
        ports = {f"{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")}
        command = [
            *(program, "server", "-s3", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
            *("-s3.config=accounts.json", "-s3.port.iceberg=0", "-master.peers=none"),
            *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"),
            *("-master.volumeSizeLimitMB=16", "-volume.max=30", "-volume.minFreeSpace=0"),
            *(f"-{name}={port}" for name, port in ports.items()),
        ]
        for part in parts:  # It leaves these behind.
            socket = Path(f"/tmp/seaweedfs-{part}-grpc-{ports[f'{part}.port.grpc']}.sock")
            self.callback(socket.unlink, missing_ok=True)
        log = self.enter_context((folder / "log").open("w"))
        process = self.enter_context(subprocess.Popen(command, cwd=folder, stdout=log, stderr=log))
        self.callback(process.kill)

        origin = f"http://127.0.0.1:{ports['s3.port']}"
        self.settings = {
            "s3_url": f"{origin}/{_BUCKET}/team",
            "s3_key_id": _KEY_ID,
            "s3_secret": _SECRET,
        }
        session = boto3.Session("admin", _SECRET, region_name="us-east-1")
        config = Config(proxies={}, retries={"total_max_attempts": 1})
        self._bucket = session.resource("s3", endpoint_url=origin, config=config).Bucket(_BUCKET)

        def has_bucket():
            assert process.poll() is None, (folder / "log").read_text()
            with suppress(BotoCoreError, ClientError):
                return self._bucket.create()

        wait_until(has_bucket, "SeaweedFS", pause=0.1)

    def keys(self):
        return [item.key for item in self._bucket.objects.all()]

    def empty(self):
        self._bucket.objects.delete()
