"""Cuts a step into micro-batches, so that a stage works on one while the next has another."""

from collections.abc import Sequence

from hearth_kernels.ops import Span, StateUse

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
    batches, room = list[list[Span]](), 0
    for span in spans:
        start = 0
        while start < len(span.tokens):
            if room <= 0:
                batches.append([])
                room = size
            stop = _cut_from(span, start + room)
            batches[-1].append(_piece(span, start, stop))
            start, room = stop, room - (stop - start)
    return batches


def _cut_from(span: Span, wanted: int) -> int:
    """The first place from `wanted` on where a span can be cut."""
    end = len(span.tokens)
    if span.state and all(count < end for count, _ in span.state.saves):
        return end  # it has no block to hand its state on in
    return min(end, next((stop for start, stop in span.together if start < wanted < stop), wanted))


def _piece(span: Span, start: int, stop: int) -> Span:
    outputs = max(0, stop - max(start, len(span.tokens) - span.outputs))
    embeddings = [
        (max(first - start, 0), rows[max(start - first, 0) : stop - first])
        for first, rows in span.embeddings
        if first < stop and start < first + len(rows)
    ]
    return Span(
        span.tokens[start:stop],
        span.position + start,
        span.blocks,
        outputs,
        embeddings,
        _state_of_piece(span.state, start, stop, len(span.tokens)) if span.state else None,
        None if span.places is None else span.places[start:stop],
        [(first - start, last - start) for first, last in span.together if start <= first < stop],
        span.is_long,
    )


def _state_of_piece(state: StateUse, start: int, stop: int, end: int) -> StateUse:
    """It passes from piece to piece in the block that it will end in."""
    saves = [(count - start, block) for count, block in state.saves if start < count <= stop]
    if stop < end:
        saves.append((stop - start, state.saves[-1][1]))
    return StateUse(state.saves[-1][1] if start else state.source, saves)
