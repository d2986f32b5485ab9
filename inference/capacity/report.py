"""An estimate, for a person and for a program."""

import json
from dataclasses import asdict

from inference.capacity.estimate import Estimate, Fleet


def as_json(model: str, estimate: Estimate, fleet: Fleet) -> str:
    device = asdict(estimate.device) | {"rates": estimate.device.rates._asdict()}
    parts = {"habits": asdict(estimate.workload)}
    parts |= {name: asdict(getattr(estimate, name)) for name in ("targets", "memory", "limit")}
    return json.dumps({"model": model, "device": device, **parts, "fleet": asdict(fleet)}, indent=2)


def as_text(model: str, estimate: Estimate, fleet: Fleet) -> str:
    device, memory, workload = estimate.device, estimate.memory, estimate.workload
    targets, limit = estimate.targets, estimate.limit
    served = f"{_people(limit.people)} at once" if limit.people else "nobody within the targets"
    lines = {
        "Model": model,
        "Device": f"{device.name} ({device.source}): {_figure(device.rates.bandwidth / 1e9)} GB/s "
        f"and {_figure(device.rates.arithmetic / 1e12)} TFLOPS sustained",
        "Memory": f"{_gb(memory.total_bytes)} of {_gb(device.memory)}: weights "
        f"{_gb(memory.weight_bytes)}, KV {_gb(memory.kv_tokens * memory.kv_bytes_per_token)} "
        f"for {memory.kv_tokens:,} tokens",
        "A message": f"{workload.prompt:,} tokens after {workload.history:,}, a reply of "
        f"{workload.reply:,}, then a pause of {workload.pause:g} s",
        "Targets": f"the first token within {targets.first_token:g} s for 95%, then "
        f"{targets.speed:g} tokens a second",
        "One device": f"serves {served}, limited by {limit.cause}",
        "": "",
        **_fleet(fleet),
    }
    return "\n".join(f"{name:13}{text}".rstrip() for name, text in lines.items())


def _fleet(fleet: Fleet) -> dict[str, str]:
    devices = f"{fleet.devices:,} device{'s' * (fleet.devices > 1)}"
    traffic = f"{_people(fleet.people)} at once on {devices}"
    if (each := fleet.each) is None:
        return {"Traffic": f"{traffic}: the engine's queue overflows, and messages are refused"}
    rate = each.messages_per_second * fleet.people / each.people
    cost = "unknown without --price"
    if fleet.cost:
        cost = (
            f"${fleet.cost.a_month:,.0f} a month; ${_figure(fleet.cost.per_million_reply_tokens)} "
            "for a million reply tokens at this load"
        )
    return {
        "Traffic": traffic + ("" if fleet.meets_targets else ", which misses the targets"),
        "Load": f"{_figure(rate)} messages a second; {each.busy:.0%} busy; "
        f"{each.cached:.0%} of histories found in the cache",
        "First token": f"{_figure(each.first_token)} s on average, "
        f"{_figure(each.first_token_p95)} s for 95%",
        "Reply": f"{_figure(each.tokens_per_second)} tokens a second, "
        f"{_figure(each.whole_reply)} s in all",
        "Cost": cost,
    }


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:#.2g}".rstrip(".")


def _gb(size: int) -> str:
    return f"{size / 1e9:,.1f} GB"


def _people(count: int) -> str:
    return "1 person" if count == 1 else f"{count:,} people"
