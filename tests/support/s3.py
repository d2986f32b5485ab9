"""An S3 server (moto's) on loopback, with one bucket."""

import logging

import boto3
from botocore.config import Config
from moto.server import ThreadedMotoServer

_KEY_ID, _SECRET, _BUCKET = "test-key", "test-secret", "hearth"


class S3:
    def __enter__(self):
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        self._server.start()
        origin = "http://{}:{}".format(*self._server.get_host_and_port())
        self.settings = {
            "s3_url": f"{origin}/{_BUCKET}/team",
            "s3_key_id": _KEY_ID,
            "s3_secret": _SECRET,
        }
        session = boto3.Session(_KEY_ID, _SECRET, region_name="us-east-1")
        store = session.resource("s3", endpoint_url=origin, config=Config(proxies={}))
        self._bucket = store.create_bucket(Bucket=_BUCKET)
        return self

    def keys(self):
        return [item.key for item in self._bucket.objects.all()]

    def __exit__(self, *_):
        self._server.stop()
