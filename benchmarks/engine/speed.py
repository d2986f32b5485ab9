"""The workloads, side by side with the peer and against the limits of the machine.

Both servers get the same threads and client: streamed chat completions over loopback, greedy, with
`ignore_eos` and without speculation. Token counts are each server's own. After a warm-up the
servers alternate and take turns to go first. A ratio is the median of the rounds' own ratios.

The share of the limit is the least time that the work could take, over the time it took. That is
the larger of two: the bytes that must be read (the weights once for each step in sequence, and a
lone stream's KV) over the memory bandwidth, and the layers' multiply-adds over the peak int8 rate.
Attention and the output head are left out, so it is a lower bound. It is also rough, since a shared
machine's bandwidth moves within minutes, and the limit is the best of nine trials before the run.
"""

import json
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from benchmarks.engine.bench import Bench
from benchmarks.engine.client import Client
from benchmarks.engine.disturbance import Disturbance
from benchmarks.engine.peers import Peer, RunningPeer
from benchmarks.engine.results import Result
from benchmarks.engine.workloads import WORKLOADS, Work

MEASURE_LIMITS = """
import sys
from hearth_kernels.limits import memory_bandwidth, multiply_rate
threads = int(sys.argv[1])
print([memory_bandwidth(threads), multiply_rate(threads)])
"""


def measure(bench: Bench, workloads: Sequence[str], peer: Peer | None) -> Iterator[Result]:
    bandwidth, multiply_rate = machine_limits(bench.threads)
    limits = {"bandwidth": [bandwidth], "multiply_rate": [multiply_rate]}
    yield bench.result("limits", "", limits)
    with bench.engine() as engine:
        stats = engine.call("/stats")

        def share_of_limit(work: Work) -> float:
            read = work.passes * stats["weight_bytes"] + work.attended * stats["kv_bytes_per_token"]
            multiplied = work.rows * stats["layer_weights"]
            return float(max(read / bandwidth, multiplied / multiply_rate) / work.seconds)

        for name in workloads:
            works, notes = compare(bench, name, engine, peer)
            samples = {server: [work.rate for work in each] for server, each in works.items()}
            if stats["backend"].split()[0] not in ("Triton", "PyTorch"):  # the limits are a CPU's
                samples["share"] = [share_of_limit(work) for work in works["hearth"]]
            yield bench.result("speed", name, samples, **notes)


def compare(
    bench: Bench, name: str, engine: Client, peer: Peer | None
) -> tuple[dict[str, list[Work]], dict[str, str]]:
    clients = {"hearth": engine}
    notes: dict[str, str] = {}
    with ExitStack() as stack:
        if peer:
            clients["peer"], notes = stack.enter_context(peer.ready_for(name, bench))
        workload, disturbance = WORKLOADS[name], Disturbance()
        works = bench.alternate(clients, lambda client, seed: workload(client, bench.prompts(seed)))
        # A peer that we did not start would itself count as other work.
        if not isinstance(peer, RunningPeer) and (warning := disturbance.warning()):
            notes["warning"] = warning
    return works, notes


def machine_limits(threads: int) -> list[float]:
    """Bytes and multiply-adds a second. In a process of its own, so that the client stays light."""
    output = subprocess.check_output([sys.executable, "-c", MEASURE_LIMITS, str(threads)])
    return list(json.loads(output))
