"""All that the back end asks of CUDA itself, and a stand-in that does the same on the host."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from hearth_kernels.ops import MAX_ROWS, DeviceLostError

_AMPERE = 8  # the first generation with bfloat16, and the oldest that Triton supports


class Gpu:
    """The host's own processor, for Triton's interpreter. A replay simply runs the pass again."""

    name = "the host"
    device = torch.device("cpu")
    dtype = torch.float32
    processors = 4
    memory = 0  # of its own, in bytes
    graph_rows: tuple[int, ...] = (2, 8)
    probe_rows = 24  # of the largest batch that is checked at the start
    without_triton: str | None = None  # the reason

    @contextmanager
    def active(self) -> Iterator[None]:
        """For any work on it, on any thread."""
        with torch.no_grad():
            yield

    def wait(self) -> None:
        """Until its work is done. Raises what that work raised."""

    def release_memory(self) -> None:
        """Gives back what PyTorch has been keeping for later tensors."""

    def free_memory(self) -> int | None:
        return None

    def capture(self, work: Callable[[], None]) -> Callable[[], None]:
        return work


class CudaGpu(Gpu):
    graph_rows = (1, 2, 4, 8, 16, 32, 48, 64, 96, 128, 192, 256)
    probe_rows = MAX_ROWS

    def __init__(self) -> None:
        self.device = torch.device("cuda", torch.cuda.current_device())
        facts = torch.cuda.get_device_properties(self.device)
        self.name, self.processors = facts.name, facts.multi_processor_count
        self.dtype = torch.bfloat16 if facts.major >= _AMPERE else torch.float16
        self.memory = facts.total_memory
        if facts.major < _AMPERE:
            capability = f"{facts.major}.{facts.minor}"
            self.without_triton = f"it needs compute capability 8.0, and this card has {capability}"
        # Fails at once if this build of PyTorch has no code for the GPU.
        torch.ones(1, device=self.device).add(1).item()
        self._graph_memory = torch.cuda.graph_pool_handle()
        self._graphs: list[torch.cuda.CUDAGraph] = []  # PyTorch ends their pool with the last one
        self._graph_stream = torch.cuda.Stream(self.device)

    @contextmanager
    def active(self) -> Iterator[None]:
        try:
            with torch.cuda.device(self.device), torch.no_grad():
                yield
        except Exception:
            try:
                self.wait()
            except RuntimeError as lasting:
                raise DeviceLostError(f"{self.name} has failed: {lasting}") from lasting
            raise

    def wait(self) -> None:
        torch.cuda.current_stream(self.device).synchronize()

    def release_memory(self) -> None:
        torch.cuda.empty_cache()

    def free_memory(self) -> int:
        self.release_memory()
        return torch.cuda.mem_get_info(self.device)[0]

    def capture(self, work: Callable[[], None]) -> Callable[[], None]:
        """Graphs share their working memory, so `work` must leave its results outside it."""
        graph, stream = torch.cuda.CUDAGraph(), self._graph_stream
        self._graphs.append(graph)
        self.wait()
        with torch.cuda.stream(stream):  # which is also left if the capture fails
            work()  # whatever is set up on first use must not become part of the graph
            with torch.cuda.graph(graph, self._graph_memory, stream, "thread_local"):
                work()
        return graph.replay
