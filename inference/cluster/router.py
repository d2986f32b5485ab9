"""The routing policy, as Ray Serve wants it. Each gateway has one."""

import time
from typing import Any

from ray.serve.request_router import PendingRequest, ReplicaID, RequestRouter, RunningReplica

from inference.cluster.calls import ReplicaCall
from inference.cluster.policy import PrefixPolicy, RandomPolicy

_TIMEOUT_SECONDS = 4  # for a replica that is silent, but that Ray has not yet given up


class Router(RequestRouter):
    def initialize_state(self, **options: Any) -> None:
        self._policy = RandomPolicy() if options["at_random"] else PrefixPolicy()

    async def choose_replicas(
        self,
        candidate_replicas: list[RunningReplica],
        pending_request: PendingRequest | None = None,
    ) -> list[list[RunningReplica]]:
        if pending_request is None:
            return [candidate_replicas]
        pending_request.routing_context.should_backoff = True
        replicas = {replica.replica_id.unique_id: replica for replica in candidate_replicas}
        call: ReplicaCall = pending_request.args[0]
        chosen = replicas[self._policy.choose(call.affinity, await self._loads(candidate_replicas))]
        # Given a second choice at once, Ray would take it after a tenth of a second's silence.
        is_late = time.time() - pending_request.created_at > _TIMEOUT_SECONDS
        return [[chosen], candidate_replicas if is_late else []]

    def on_request_routed(
        self, pending_request: PendingRequest, replica_id: ReplicaID, result: object
    ) -> None:
        self._policy.note(pending_request.args[0].affinity, replica_id.unique_id)

    async def _loads(self, replicas: list[RunningReplica]) -> dict[str, int]:
        """One that does not say counts as being as busy as any."""
        cached = self.replica_queue_len_cache.get
        await self._probe_queue_lens([r for r in replicas if cached(r.replica_id) is None], 0)
        loads = {replica.replica_id.unique_id: cached(replica.replica_id) for replica in replicas}
        most = max(load or 0 for load in loads.values())
        return {name: most if load is None else load for name, load in loads.items()}
