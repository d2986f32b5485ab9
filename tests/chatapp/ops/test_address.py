import socket

from chatapp.ops.address import DEFAULT_HOST, free_port
from inference.http.listener import bind


def test_a_free_port_is_given_out_once_and_an_engine_can_bind_it():
    # Of 400 ports that were merely tried and closed, about ten would be repeats.
    ports = [free_port() for _ in range(400)]
    assert len(set(ports)) == len(ports)
    with bind(DEFAULT_HOST, ports[0]), socket.create_connection((DEFAULT_HOST, ports[0])) as client:
        assert client.getpeername() == (DEFAULT_HOST, ports[0])
