"""The comparison itself: first our wiring in float32, then the kernels that will serve."""

import gc
import itertools
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from hearth_kernels.ops import Backend, Linear, Runner, Span, StateUse, opening_span
from hearth_kernels.reference import CPU, ReferenceOps, empty_pools
from hearth_kernels.weights import Weight
from inference import hardware
from inference.backend import backend_for
from inference.cache.sizes import blocks_for
from inference.models.decoder import Decoder
from inference.options import EngineOptions, ModelError
from inference.verification.on_disk import look_up, multiply
from inference.verification.tap import Tapped
from inference.verification.trace import SCORED_TOKENS, Trace
from inference.verification.verdict import Result

_USUAL_TOKENS, _PAST_WINDOW, _LONGEST_WINDOW = 256, 128, 4096
_OPERATIONS_PER_THREAD = 4e12  # for each side, which a core does in a minute or two
_CHUNK_TOKENS, _SINGLE_STEPS = 256, 8
_WIRING_ERROR = 2e-3
_NEAR_TIES = 0.01  # the share of tokens that may go to other experts, even in float32


class Tolerance(NamedTuple):
    """Both are for the median token, so that a near tie between experts does not count."""

    layer: float  # as a share of what a layer changes
    divergence: float  # of the next token's distribution after the whole model, in nats


def _tolerance(backend: Backend) -> Tolerance:
    if backend.weight_bits >= 32:
        return Tolerance(0.01, 0.001)
    return Tolerance(0.2, 0.25) if backend.weight_bits >= 8 else Tolerance(0.5, 1.5)


class Comparison:
    """`report` is told how far it has come."""

    def __init__(self, options: EngineOptions, report: Callable[[str], None]) -> None:
        self._options, self._report = options, report
        self._decoder = Decoder(options.model)
        self._layers = len(self._decoder.stack.layers)
        self._threads = options.threads or hardware.usable_cores()
        context = self._decoder.config.context_length
        caches = self._decoder.geometry.caches
        self._window = max((c.window for c in caches if c.window and c.window < context), default=0)

    def results(self, *, kernels: bool = True) -> Iterator[Result]:
        torch.set_num_threads(self._threads)
        self._options.cache_dir.mkdir(parents=True, exist_ok=True)
        text, short = self._text(), self._decoder.geometry.short_tokens
        if short:
            with self._traced(text[:short], is_long=False) as trace:
                wiring = self._check_wiring(trace)
            if wiring.outcome != "agrees":
                yield wiring
                return
        with self._traced(text, is_long=bool(short)) as trace:
            yield (wiring := self._check_wiring(trace))
            if kernels and wiring.outcome == "agrees":
                yield self._check_kernels(trace)

    @contextmanager
    def _traced(self, tokens: Sequence[int], *, is_long: bool) -> Iterator[Trace]:
        with tempfile.TemporaryFile(dir=self._options.cache_dir) as file:
            with torch.no_grad():
                progress = partial(self._progress, "transformers")
                trace = Trace(self._decoder, tokens, file, progress, is_long=is_long)
            yield trace

    def _text(self) -> list[int]:
        length, size = self._window + _PAST_WINDOW, self._decoder.size
        operations = 2 * size.active_weights * length
        if self._window > _LONGEST_WINDOW or operations > _OPERATIONS_PER_THREAD * self._threads:
            length = 0
        length = min(max(length, _USUAL_TOKENS), size.context_length)
        length = min(length, self._options.context or length)
        return list(itertools.islice(itertools.cycle(self._decoder.ordinary_text()), length))

    @torch.no_grad()
    def _check_wiring(self, trace: Trace) -> Result:
        geometry, count = self._decoder.geometry, len(trace.tokens)
        if trace.boundaries != self._layers + 1:
            detail = f"transformers has {trace.boundaries - 1} layers, and we have {self._layers}."
            return Result(subject="Wiring", outcome="differs", detail=detail)
        tapped = Tapped(self._decoder, trace, partial(self._progress, "the wiring in float32"))
        tapped.tokens = range(count)
        span = opening_span(geometry, trace.tokens, len(trace.logits))
        span = span._replace(is_long=trace.is_long)
        pools = empty_pools(geometry, self._blocks(count), torch.float32, CPU)
        logits = tapped.forward(_ReadingOps(geometry, [span], pools, lambda w: w.read().float()))
        has_experts = self._decoder.size.expert_weights > 0
        layers = tapped.errors.sort().values[:, -1 - has_experts * int(_NEAR_TIES * count)]
        errors = [*layers.tolist(), float(_logit_errors(logits, trace.logits).max())]
        if fault := self._first_fault(errors, _WIRING_ERROR):
            return Result(subject="Wiring", outcome="differs", detail=f"In float32, {fault}.")
        detail = (
            f"In float32, all {self._layers} layers and the logits agree with transformers on "
            f"{count:,} tokens, to within {max(*errors, 1e-7):.0e}."
        )
        if self._window >= count:
            detail += f" The text does not reach the window of {self._window:,}."
        elif self._window:
            detail += f" The text passes the window of {self._window:,}."
        if trace.is_long:
            detail += " That is with LongRoPE's long frequencies, and its short ones agree too."
        if trace.read_by_us:
            detail += f" Both sides got the {trace.read_by_us} weights from Hearth's reader."
        return Result(subject="Wiring", outcome="agrees", detail=detail)

    def _check_kernels(self, trace: Trace) -> Result:
        try:
            options = replace(self._options, on_packing=self._packed)
            backend = backend_for(options, self._decoder.size)
        except ModelError as error:
            return Result(subject="Kernels", outcome="unchecked", detail=str(error))
        count, tolerance = len(trace.tokens), _tolerance(backend)
        blocks = self._blocks(count)
        self._report("loading the weights")
        # This is the network that will serve, so it is the one that gets packed.
        whole = self._logits(backend.load(self._decoder, blocks), trace, None)
        divergence = _divergences(whole, trace.logits)
        gc.collect()
        torch.cuda.empty_cache()
        tapped = Tapped(self._decoder, trace, lambda _: None)
        logits = self._logits(backend.load(tapped, blocks), trace, tapped)

        # Other kernels serve single tokens, and few tokens are past the window.
        late = self._window if 0 < self._window < count else 0
        groups = (slice(None), slice(late, None), slice(-_SINGLE_STEPS, None))
        errors = [_worst_median(row, groups) for row in tapped.errors]
        errors.append(_worst_median(_logit_errors(logits, trace.logits), groups[::2]))
        median = float(divergence.median())
        fault = self._first_fault(errors, tolerance.layer)
        if not fault and not median <= tolerance.divergence:
            fault = (
                f"the predictions diverge from transformers' by {median:.2g} nats, "
                f"where {tolerance.divergence} would be allowed"
            )
        if fault:
            detail = f"On the {backend.name}, {fault}."
            return Result(subject="Kernels", outcome="differs", detail=detail)
        same = int((whole.argmax(1) == trace.logits.argmax(1)).sum())
        detail = (
            f"On the {backend.name}, no layer is off by more than {max(errors):.1%}. The "
            f"predictions diverge by {median:.2g} nats, and {same} of {len(whole)} likeliest "
            "tokens are the same."
        )
        return Result(subject="Kernels", outcome="agrees", detail=detail)

    def _logits(self, runner: Runner, trace: Trace, tapped: Tapped | None) -> Tensor:
        """Those of the last tokens, from a prompt in chunks and then single steps."""
        tokens, count, logits = trace.tokens, len(trace.tokens), []
        singles = range(max(count - _SINGLE_STEPS, 0), count + 1)
        opening = opening_span(self._decoder.geometry, tokens)
        for start, stop in itertools.pairwise([*range(0, singles[0], _CHUNK_TOKENS), *singles]):
            if tapped:
                tapped.tokens = range(start, stop)
            outputs = max(0, stop - max(start, count - SCORED_TOKENS))
            use = StateUse(0 if start else None, [(stop - start, 0)]) if opening.state else None
            blocks = [each[: blocks_for(stop)] for each in opening.blocks]
            span = Span(tokens[start:stop], start, blocks, outputs, state=use)
            found = runner.run([span._replace(is_long=trace.is_long)])
            logits += [torch.tensor(np.asarray(found))] if outputs else []
            part = "each layer" if tapped else "the whole model"
            self._report(f"the kernels on {part}, token {stop} of {count}")
        return torch.cat(logits)

    def _blocks(self, tokens: int) -> list[int]:
        geometry = self._decoder.geometry
        return [blocks_for(tokens)] * len(geometry.caches) + [1] * bool(geometry.state)

    def _first_fault(self, errors: Sequence[float], tolerance: float) -> str | None:
        layers = (f"layer {index} (of 0 to {self._layers - 1})" for index in range(self._layers))
        places = ("the embedding", *layers, "the output head")
        for place, error in zip(places, errors, strict=True):
            if not error <= tolerance:
                amount = f"by {error:.2%}" if error < 1e6 else "entirely"
                return f"{place} differs from transformers {amount}, past {tolerance:.1%}"
        return None

    def _packed(self, share: float) -> None:
        self._report(f"packing the weights, {share:.0%}")

    def _progress(self, side: str, boundary: int) -> None:
        self._report(f"{side}, layer {boundary} of {self._layers}")


class _ReadingOps(ReferenceOps):
    """Holds no more than a slice of one matrix."""

    def look_up(self, table: Weight, tokens: Tensor) -> Tensor:
        return look_up(partial(_rows, table), tokens)

    def linear(self, x: Tensor, linear: Linear) -> Tensor:
        bias = self.fetch(linear.bias) if linear.bias else None
        return multiply(x, partial(_rows, linear.weight), linear.weight.shape[0], bias)


def _rows(weight: Weight, rows: range | None) -> Tensor:
    return (weight if rows is None else weight.rows(rows.start, rows.stop)).read().float()


def _logit_errors(found: Tensor, expected: Tensor) -> Tensor:
    found, expected = (each - each.mean(1, keepdim=True) for each in (found, expected))
    errors: Tensor = (found - expected).norm(dim=1) / expected.norm(dim=1)
    return errors.nan_to_num(torch.inf)


def _divergences(found: Tensor, expected: Tensor) -> Tensor:
    found, expected = found.log_softmax(1), expected.log_softmax(1)
    return (expected.exp() * (expected - found)).sum(1).clamp(min=0)


def _worst_median(errors: Tensor, groups: Sequence[slice]) -> float:
    return max(float(errors[group].median()) for group in groups)
