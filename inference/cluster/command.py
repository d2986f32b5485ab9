"""`hearth cluster`: flags in, serving replicas out."""

import logging
import re
import time
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec

from inference import hardware
from inference.cluster.connection import ClusterError, joined_cluster, own_cluster
from inference.cluster.flags import Layout, parse_layout
from inference.http.listener import bind
from inference.options import CANNOT_START
from inference.server.command import stop_on_signals

logger = logging.getLogger(__name__)


def main(argv: Sequence[str]) -> int:
    layout = parse_layout(argv)
    logging.basicConfig(format="%(message)s")
    logger.setLevel(logging.INFO)
    stop_on_signals()
    try:
        if not (find_spec("ray") and find_spec("fastapi")):  # which comes with Serve
            raise ClusterError(
                "`hearth cluster` needs Ray Serve. Install it with: pip install 'hearth-chat[ray]'"
                "\nIn a checkout: .venv/bin/pip install --constraint constraints.txt 'ray[serve]'"
            )
        if layout.address is None:
            _serve_here(layout)
        else:
            with joined_cluster(layout.address):
                _deploy(layout, gateways=2)
    except ClusterError as error:
        logger.error("%s", error)
        return CANNOT_START
    except KeyboardInterrupt:
        return 0 if layout.address is None else 130
    return 0


def _serve_here(layout: Layout) -> None:
    try:
        bind(layout.host, layout.port).close()
    except OSError as error:
        message = f"The cluster cannot listen on port {layout.port}: {error.strerror}"
        raise ClusterError(message) from error
    threads = layout.threads or max(hardware.usable_cores() // layout.max_replicas, 1)
    with own_cluster(cpus=threads * layout.max_replicas) as (address, logs):
        logger.info("Ray runs at %s, with its logs in %s", address, logs)
        _deploy(replace(layout, threads=threads), gateways=1)
        while True:
            time.sleep(1)  # signal.pause() would sleep for good on a signal that came just before


def _listen(layout: Layout) -> None:
    """A Serve that already runs keeps its address, where a keyless engine might be open to all."""
    from ray import serve

    serve.start(
        http_options={"host": layout.host, "port": layout.port},
        logging_config={"enable_access_log": False},
    )
    actual = serve.context._get_global_client().http_config
    if (actual.host, actual.port) != (layout.host, layout.port):
        raise ClusterError(
            f"Ray Serve already runs there, and cannot move. Use --host {actual.host} "
            f"--port {actual.port}, or end it with `serve shutdown`."
        )


def _deploy(layout: Layout, *, gateways: int) -> None:
    """Returns once every replica serves. Ones that are already there are replaced one by one."""
    import ray
    from ray import serve

    from inference.cluster.application import NAME, application

    logging.getLogger("ray.serve").setLevel(logging.ERROR)
    available_gpus = int(ray.cluster_resources().get("GPU", 0))
    gpus = (layout.ranks if available_gpus else 0) if layout.gpus is None else layout.gpus
    if layout.address is None and gpus * layout.replicas > available_gpus:
        raise ClusterError(
            f"{layout.replicas} replicas need {gpus * layout.replicas} GPUs, and this machine has "
            f"{available_gpus}. Lower --replicas, or use its processor with --gpus 0."
        )
    try:
        _listen(layout)
        logger.info("Starting the replicas. Each waits until a node has room for it.")
        serve.run(application(replace(layout, gpus=gpus), gateways=gateways), name=NAME)
    except (ray.exceptions.RayError, TimeoutError) as error:
        raise ClusterError(f"Ray Serve cannot start. Is the machine too busy? {error}") from error
    except (RuntimeError, serve.exceptions.RayServeException) as error:
        failed = serve.status().applications.get(NAME)
        report = "".join(each.message for each in failed.deployments.values()) if failed else ""
        cause = re.search(r"ModelError: (.*)", report)
        message = f"A replica cannot start. {cause[1] if cause else report or error}"
        raise ClusterError(message) from error
    host = f"[{layout.host}]" if ":" in layout.host else layout.host
    logger.info("The cluster serves at http://%s:%d", host, layout.port)
