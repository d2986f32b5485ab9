"""The calls that manage an engine's further models. They take its admin key."""

from inference.client.http import EngineClient, _parse
from inference.protocol import HostedStatus, HostPlan, HostStatus, Offers


class HostClient(EngineClient):
    async def declare(self, plan: HostPlan) -> HostStatus:
        return _parse(HostStatus, await self._call("/host", plan.model_dump()))

    async def offers(self) -> Offers:
        return _parse(Offers, await self._call("/host/catalog", {}))

    async def load(self, model_id: str) -> HostedStatus:
        """Returns at once. A model that has just failed stays so until it is unloaded."""
        return _parse(HostedStatus, await self._call(f"/host/{model_id}/load", {}))

    async def unload(self, model_id: str) -> HostedStatus:
        return _parse(HostedStatus, await self._call(f"/host/{model_id}/unload", {}))
