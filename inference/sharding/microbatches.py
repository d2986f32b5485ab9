"""Cuts a step into micro-batches, so that a stage works on one while the next has another."""

from collections.abc import Sequence

from hearth_kernels.ops import Span

_PER_STAGE = 4  # with m micro-batches, s stages are busy for m / (m + s - 1) of a step
# Each micro-batch reads all the weights again, so a smaller one would take no less time.
_FEWEST_ROWS, _FEWEST_ROWS_ON_GPU = 8, 64


def micro_batches(spans: Sequence[Span], stages: int, *, on_gpu: bool) -> list[list[Span]]:
    """Rows keep their order, since a span may read blocks that an earlier one fills."""
    rows = sum(len(span.tokens) for span in spans)
    count = min(rows // (_FEWEST_ROWS_ON_GPU if on_gpu else _FEWEST_ROWS), _PER_STAGE * stages)
    if stages == 1 or count < 2:
        return [list(spans)]
    size = -(-rows // count)
    batches, memory = list[list[Span]](), 0
    for span in spans:
        start = 0
        while start < len(span.tokens):
            if not memory:
                batches.append([])
                memory = size
            stop = min(len(span.tokens), start + memory)
            batches[-1].append(_piece(span, start, stop))
            start, memory = stop, memory - (stop - start)
    return batches


def _piece(span: Span, start: int, stop: int) -> Span:
    outputs = max(0, stop - max(start, len(span.tokens) - span.outputs))
    embeddings = [
        (max(first - start, 0), rows[max(start - first, 0) : stop - first])
        for first, rows in span.embeddings
        if first < stop and start < first + len(rows)
    ]
    return Span(span.tokens[start:stop], span.position + start, span.blocks, outputs, embeddings)
