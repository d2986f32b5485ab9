"""Results as Markdown tables: one for each figure, one row for each result."""

from collections.abc import Callable, Sequence
from statistics import median

from benchmarks.engine.results import Result

Row = dict[str, str]
MB = 1e6
MEMORY_ALLOWANCE = 600 * MB  # beside the weights and the KV in use


def render(machine: str, results: Sequence[Result]) -> str:
    sections = [f"Measured on: {machine}."]
    for figure, (title, cells) in TABLES.items():
        rows = [
            {"Model": result.model, "Weights": result.quantization, **cells(result, results)}
            for result in results
            if result.figure == figure
        ]
        if rows:
            sections.append(f"### {title}\n\n{table(rows)}")
    return "\n\n".join(sections)


def table(rows: list[Row]) -> str:
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    lines = [headings, ["---"] * len(headings)]
    lines += [[row.get(heading, "").replace("|", "\\|") for heading in headings] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def ratio(result: Result, over: str, under: str) -> str:
    ratios = result.ratios(over, under)
    spread = f" ({min(ratios):.2f}–{max(ratios):.2f})" if len(ratios) > 1 else ""
    return f"**{median(ratios):.2f}×**{spread}"


def speed(result: Result, _: Sequence[Result]) -> Row:
    row = {
        "Workload": result.case,
        "Hearth": f"{result.median('hearth'):.1f}",
        "Share of limit": f"{result.median('share'):.0%}" if "share" in result.samples else "",
    }
    if "peer" in result.samples:
        row["Peer"] = f"{result.median('peer'):.1f}"
        row["Ratio"] = ratio(result, "hearth", "peer")
        flags = f" `{result.notes['flags']}`" if "flags" in result.notes else ""
        row["Peer and its flags"] = result.notes["peer"] + flags
    if "warning" in result.notes:
        row["Warning"] = result.notes["warning"]
    return row


def limits(result: Result, _: Sequence[Result]) -> Row:
    return {
        "Memory, GB/s": f"{result.median('bandwidth') / 1e9:.1f}",
        "int8 multiply-adds, G/s": f"{result.median('multiply_rate') / 1e9:.0f}",
    }


def perplexity(result: Result, everything: Sequence[Result]) -> Row:
    wanted = ("perplexity", result.model, "none", result.case)
    plain = next((other for other in everything if other.key == wanted), None)

    def with_loss(series: str) -> str:
        value = result.median(series)
        if plain is None or plain is result or series not in plain.samples:
            return f"{value:.3f}"
        return f"{value:.3f} ({value / plain.median(series) - 1:+.2%})"

    row = {"Scored": result.case, "Hearth": with_loss("hearth")}
    if "peer" in result.samples:
        row |= {"Peer": with_loss("peer"), "Peer's weights": result.notes["peer"]}
    return row


def pause(result: Result, _: Sequence[Result]) -> Row:
    return {
        "Longest pause, ms": f"{result.median('pause') * 1000:.0f}",
        "In the worst round, ms": f"{max(result.samples['pause']) * 1000:.0f}",
        "The prompt took, s": f"{result.median('prompt'):.1f}",
    }


def footprint(result: Result, _: Sequence[Result]) -> Row:
    weights, kv = result.median("weights"), result.median("kv")
    return {
        "Start": result.case,
        "Ready in, s": f"{result.median('start'):.1f}",
        "Peak, MB": f"{result.median('peak') / MB:.0f}",
        "Weights + KV + 600, MB": f"{(weights + kv + MEMORY_ALLOWANCE) / MB:.0f}",
        "Idle CPU": f"{result.median('idle'):.1%}",
    }


def speculation(result: Result, _: Sequence[Result]) -> Row:
    accepted, drafted = result.median("accepted_tokens"), result.median("drafted_tokens")
    return {
        "Prompts and proposers": result.case,
        "off": f"{result.median('off'):.1f}",
        "auto": f"{result.median('auto'):.1f}",
        "Ratio, whole time": ratio(result, "auto", "off"),
        "Ratio after the first token": ratio(result, "auto_writing", "off_writing"),
        "Drafts accepted": f"{accepted:.0f} of {drafted:.0f}",
        "Same text": result.notes["same"],
    }


def grammar(result: Result, _: Sequence[Result]) -> Row:
    return {
        "Masking alone": f"{result.median('masking'):.2f}",
        "Fast-forwarding": f"{result.median('forwarding'):.2f}",
        "Ratio": ratio(result, "masking", "forwarding"),
    }


def reopen(result: Result, _: Sequence[Result]) -> Row:
    return {
        "Recomputed": f"{result.median('recomputed'):.2f}",
        "Restored": f"{result.median('restored'):.2f}",
        "Ratio": ratio(result, "recomputed", "restored"),
        "Tokens from the spill store": f"{result.median('restored_tokens'):.0f}",
    }


TABLES: dict[str, tuple[str, Callable[[Result, Sequence[Result]], Row]]] = {
    "speed": ("Speed, in tokens a second", speed),
    "limits": ("The machine's limits before each run", limits),
    "perplexity": ("Perplexity, and its rise over unquantized weights", perplexity),
    "pause": ("Other streams while a 4,000-token prompt is read", pause),
    "footprint": ("Start, memory and idling", footprint),
    "speculation": ("Speculation, in tokens a second", speculation),
    "grammar": ("A JSON schema with long keys, in seconds a reply", grammar),
    "reopen": ("An evicted 2,000-token conversation, in seconds to the first token", reopen),
}
