"""What Ray Serve is asked to keep running."""

import shlex
from collections.abc import Mapping

from ray import serve
from ray.serve.config import AutoscalingConfig, RequestRouterConfig

from inference.cluster.flags import Layout, parse_layout
from inference.cluster.gateway import Gateway
from inference.cluster.replica import Replica

NAME = "hearth"
CLUSTER_THREADS = 4  # for a replica on nodes whose size we do not know

_DRAIN_SECONDS = 900
_STREAMS_PER_GATEWAY = 128


def build(arguments: Mapping[str, str]) -> serve.Application:
    """For KubeRay, whose manifest gives the flags of `hearth cluster` as one string."""
    return application(parse_layout(shlex.split(arguments["flags"])), gateways=2)


def application(layout: Layout, *, gateways: int) -> serve.Application:
    threads = layout.threads or CLUSTER_THREADS
    deployment = serve.deployment(
        graceful_shutdown_timeout_s=_DRAIN_SECONDS,
        graceful_shutdown_wait_loop_s=1,
        health_check_period_s=2,
        max_constructor_retry_count=2,
        logging_config={"enable_access_log": False},
    )
    replicas = deployment(Replica).options(
        name="engine",
        ray_actor_options={"num_cpus": threads, "num_gpus": layout.gpus or 0},
        # Requests should wait in an engine, which knows their priorities and refuses when full.
        max_ongoing_requests=2 * layout.capacity + 16,
        autoscaling_config=_scaling(layout.replicas, layout.max_replicas, layout.target_load),
        request_router_config=RequestRouterConfig(
            request_router_class="inference.cluster.router:Router",
            request_router_kwargs={"at_random": layout.at_random},
        ),
    )
    gateway = deployment(serve.ingress()(Gateway)).options(
        name="gateway",
        ray_actor_options={"num_cpus": 0},
        max_ongoing_requests=16 * _STREAMS_PER_GATEWAY,
        autoscaling_config=_scaling(gateways, gateways + layout.max_replicas, _STREAMS_PER_GATEWAY),
        max_surge_percent=100,
    )
    variables = {} if layout.gpus else {"CUDA_VISIBLE_DEVICES": ""}
    engines = replicas.bind([*layout.engine_flags, f"--threads={threads}"], variables)
    return gateway.bind(engines, layout.keys)


def _scaling(fewest: int, most: int, load: int) -> AutoscalingConfig:
    """Quick to grow and slow to shrink, since a new replica has a model to load and no cache."""
    return AutoscalingConfig(
        min_replicas=fewest,
        max_replicas=most,
        target_ongoing_requests=load,
        look_back_period_s=15,
        upscale_delay_s=5,
        downscale_delay_s=600,
    )
