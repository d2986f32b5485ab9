"""`hearth capacity`: flags in, an estimate out."""

import argparse
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from hearth_kernels.ops import MAX_ROWS, Rates
from inference import hardware
from inference.capacity import report
from inference.capacity.devices import ATTENTION_SHARE, GPUS, Device, this_machine
from inference.capacity.estimate import Estimate, Targets
from inference.capacity.queueing import Workload
from inference.catalog import choice, machine
from inference.catalog.choice import Choice
from inference.catalog.entries import entry_named
from inference.hub import config_folder
from inference.models.config import ModelConfig
from inference.models.size import ModelSize
from inference.options import EngineOptions, ModelError

_HERE, _BY_FLAGS = "here", ("cpu", "gpu")
_MESSAGES_A_WEEK, _PEAK = 26.0, 8.0


def main(argv: Sequence[str]) -> int:
    flags = _parse(argv)
    try:
        device = None if flags.device == _HERE else _device(flags)
        chosen = _choose(flags, device)
        flags.model, flags.quantization = chosen.name, flags.quantization or chosen.quantization
        entry = entry_named(flags.model)
        size = entry.size if entry else ModelSize.of(ModelConfig.read(config_folder(flags.model)))
        estimate = Estimate(
            size,
            device or _device(flags),
            Workload(flags.history, flags.prompt, flags.reply, flags.pause),
            Targets(flags.first_token, flags.speed),
            quantization=flags.quantization,
            kv_tokens=flags.kv_tokens,
            max_running=flags.max_running,
        )
    except ModelError as error:
        print(f"hearth: {error}", file=sys.stderr)
        return 1
    people = flags.people or (estimate.limit.people or 1) * (flags.devices or 1)
    if flags.weekly_users:
        people = estimate.people_at_peak(flags.weekly_users, flags.messages_a_week, flags.peak)
    render = report.as_json if flags.json else report.as_text
    print(render(flags.model, estimate, estimate.fleet(people, flags.devices)))
    return 0


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="hearth capacity",
        description="Estimate the people served, latency, memory and cost. It loads no weights.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--model", help="a name on the hub, or a folder with config.json (default: as for `up`)"
    )
    parser.add_argument("--json", action="store_true", help="print the estimate as JSON")

    add = _Group(parser, "the engine")
    add.choice("--quantization", "as for `hearth engine`", ["none", "int8", "int4"])
    add.count("--threads", "for the probes (default: the usable cores)", highest=1024)
    add.count("--kv-tokens", "the size of the KV cache (default: from memory)")
    add.count("--max-running", "replies at once", EngineOptions.max_running, highest=MAX_ROWS // 2)

    add = _Group(parser, "the device")
    add.choice("--device", "cpu and gpu need the next three", [_HERE, *GPUS, *_BY_FLAGS], _HERE)
    add.amount("--bandwidth", "GB/s that it sustains")
    add.amount("--tflops", "that it sustains")
    add.amount("--memory", "in GB")
    add.amount("--price", "in dollars an hour")
    add.count("--devices", "how many there are (default: as many as the targets need)")

    add = _Group(parser, "the traffic")
    add.count("--people", "who chat at once (default: the most that are served)")
    add.count("--weekly-users", "instead of --people")
    add.amount("--messages-a-week", "of each weekly user", _MESSAGES_A_WEEK)
    add.amount("--peak", "the busiest hour over the week's mean", _PEAK)
    add.count("--history", "tokens before a message", Workload.history, lowest=0)
    add.count("--prompt", "new tokens in a message", Workload.prompt)
    add.count("--reply", "tokens in a reply", Workload.reply, lowest=2)
    add.amount("--pause", "seconds from a reply to the next message", Workload.pause)

    add = _Group(parser, "the targets")
    add.amount("--first-token", "seconds, for 95%% of messages", Targets.first_token)
    add.amount("--speed", "tokens a second in each reply", Targets.speed)

    flags = parser.parse_args(argv)
    if flags.model == "":
        parser.error("--model is empty")
    if flags.people and flags.weekly_users:
        parser.error("give --people or --weekly-users, not both")
    if flags.device in _BY_FLAGS and not (flags.bandwidth and flags.tflops and flags.memory):
        parser.error(f"--device {flags.device} needs --bandwidth, --tflops and --memory")
    return flags


def _choose(flags: argparse.Namespace, device: Device | None) -> Choice:
    """As `hearth up` would on that device. None is this machine."""
    options = EngineOptions(Path(), threads=flags.threads, quantization=flags.quantization)
    if device is None:
        return choice.named(flags.model, options) if flags.model else choice.defaults(options)[1][0]
    cores = flags.threads or hardware.usable_cores()
    described = machine.Device(device.memory, device.rates.bandwidth / machine.SHARE_OF_BANDWIDTH)
    host = machine.Machine(cores, described, described if device.on_card else None)
    if flags.model:
        entry = entry_named(flags.model)
        return Choice(flags.model, choice.bits_for(entry, host.gpu) if entry else None)
    return choice.ranked(host, flags.quantization)[0]


def _device(flags: argparse.Namespace) -> Device:
    if flags.device == _HERE:
        device = this_machine(flags.quantization, flags.threads)
    elif flags.device in GPUS:
        device = GPUS[flags.device]
    else:
        unknown = Rates(0, 1, ATTENTION_SHARE)
        device = Device(f"A {flags.device.upper()}", "", flags.device == "gpu", 0, unknown)
    bandwidth, arithmetic, attention = device.rates
    faster = flags.tflops * 1e12 / arithmetic if flags.tflops else 1
    is_changed = flags.bandwidth or flags.tflops or flags.memory
    return replace(
        device,
        source=" and ".join(filter(None, [device.source, "flags" if is_changed else ""])),
        memory=round(flags.memory * 1e9) if flags.memory else device.memory,
        rates=Rates(
            flags.bandwidth * 1e9 if flags.bandwidth else bandwidth,
            arithmetic * faster,
            attention * faster,
        ),
        price=flags.price or device.price,
    )


class _Group:
    def __init__(self, parser: argparse.ArgumentParser, title: str) -> None:
        self._group = parser.add_argument_group(title)

    def choice(self, flag: str, purpose: str, of: list[str], default: str | None = None) -> None:
        self._add(flag, purpose, default, choices=of)

    def amount(self, flag: str, purpose: str, default: float | None = None) -> None:
        self._add(flag, purpose, default, type=_between(float, 0.001, 10**6), metavar="X")

    def count(
        self,
        flag: str,
        purpose: str,
        default: int | None = None,
        lowest: int = 1,
        highest: int = 10**10,
    ) -> None:
        self._add(flag, purpose, default, type=_between(int, lowest, highest), metavar="N")

    def _add(self, flag: str, purpose: str, default: object, **more: Any) -> None:
        shown = "" if default is None else f" (default: {default})"
        self._group.add_argument(flag, default=default, help=purpose + shown, **more)


def _between(kind: type[float], lowest: float, highest: float) -> Callable[[str], float]:
    def parse(text: str) -> float:
        with suppress(ValueError):
            if lowest <= (value := kind(text)) <= highest:
                return value
        what = "whole number" if kind is int else "number"
        raise argparse.ArgumentTypeError(f"{text!r} is not a {what} from {lowest:,} to {highest:,}")

    return parse
