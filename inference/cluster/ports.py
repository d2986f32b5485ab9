"""Serve opens a port in each of its replicas on every interface, whatever Ray was told."""

from typing import Any

import ray
from ray._common.network_utils import build_address
from ray._common.tls_utils import add_port_to_grpc_server
from ray.serve._private import replica


def keep_to_node_address() -> None:
    """Call it in a deployment's constructor, which runs just before that port is opened."""

    def add_port(server: Any, _: str) -> Any:
        return add_port_to_grpc_server(server, build_address(ray.util.get_node_ip_address(), 0))

    replica.add_port_to_grpc_server = add_port
