"""`hearth engine`: flags in, a serving engine out."""

import argparse
import gc
import ipaddress
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NoReturn, get_args

from inference.options import CANNOT_START, EngineOptions, ModelError, ModelImpl
from inference.sharding.launcher import launch
from inference.sharding.placement import Placement
from inference.sharding.split import MAX_RANKS, Split

logger = logging.getLogger(__name__)


def main(argv: Sequence[str] | None = None) -> int:
    key = os.environ.get("HEARTH_ENGINE_KEY", "").strip() or None
    flags = parse_flags(argv, has_key=key is not None)
    logging.basicConfig(format="%(message)s")
    for package in ("inference", "hearth_kernels"):
        logging.getLogger(package).setLevel(logging.INFO)
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")  # the cores are the kernels'

    threading.excepthook = _die_with_thread
    # An exception raised in the middle of an import may be swallowed, or turned into another. So
    # until the model serves, the process just ends. A download or a packing starts again safely.
    _on_signals(lambda *_: os._exit(0))
    if flags.exit_with_stdin:
        threading.Thread(target=_exit_with_stdin, name="stdin", daemon=True).start()
    try:
        if placement := Placement.take(flags.split):
            _run_rank(flags, key, placement)
        if flags.split.ranks > 1:
            stop_on_signals()
            return launch(sys.argv[1:] if argv is None else argv, flags.split.ranks)
        return _serve(flags, key)
    except ModelError as error:
        logger.error("%s", error)
        return CANNOT_START
    except KeyboardInterrupt:
        return 0


def parse_flags(
    argv: Sequence[str] | None, *, has_key: bool, parser: argparse.ArgumentParser | None = None
) -> argparse.Namespace:
    """A command that runs engines brings its own `parser`."""
    needs_model = parser is not None  # replicas on different machines would choose differently
    parser = parser or argparse.ArgumentParser(
        prog="hearth engine",
        description="Serve a model over an OpenAI-compatible API.",
        epilog="If HEARTH_ENGINE_KEY is set, clients must send it as a bearer token.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add_count = partial(add, type=number(1), metavar="N")
    add(
        "--model",
        required=needs_model,
        help="a name on the Hugging Face hub, a folder, a .gguf file, "
        "OWNER/REPO:QUANT or ollama:NAME"
        + ("" if needs_model else " (default: the best for this machine)"),
    )
    add("--fallback-model", metavar="MODEL", help="served if the first cannot be had")
    add("--host", default="127.0.0.1", help="any but loopback needs a key (default: %(default)s)")
    add("--port", type=number(0, 65535), default=8001, help="default: %(default)s")
    add_count("--threads", type=number(1, 1024), help="default: the usable cores")
    add(
        "--quantization",
        choices=["none", "int8", "int4"],
        help="default: the catalog's for its models, else int8 on a CPU and as stored on a GPU",
    )
    add_count(
        "--context",
        default=os.environ.get("HEARTH_CONTEXT") or None,
        help="caps the context in tokens (default: HEARTH_CONTEXT, or the model's own)",
    )
    add(
        "--model-impl",
        type=_model_impl,
        metavar="{auto,native,transformers}",
        default=os.environ.get("HEARTH_MODEL_IMPL") or EngineOptions.model_impl,
        help="what runs the model (default: HEARTH_MODEL_IMPL, or the native kernels if they can)",
    )
    add_count("--kv-tokens", help="the size of the KV cache (default: from free memory)")
    add(
        "--speculation",
        choices=["off", "ngram", "draft", "auto"],
        default=EngineOptions.speculation,
        help="how tokens are drafted (default: %(default)s)",
    )
    add("--draft-model", metavar="MODEL", help="a small model with the same tokenizer")
    add_count("--max-running", default=EngineOptions.max_running, help="default: %(default)s")
    add_count("--max-queued", default=EngineOptions.max_queued, help="default: %(default)s")
    add(
        "--spill-mb",
        type=number(0),
        metavar="N",
        default=EngineOptions.spill_bytes >> 20,
        help="room for evicted KV blocks; 0 for none (default: %(default)s)",
    )
    add(
        "--gpu-reserve-mb",
        type=number(0),
        metavar="N",
        default=os.environ.get("HEARTH_GPU_RESERVE_MB") or None,
        help="left free for other models (default: HEARTH_GPU_RESERVE_MB, or 12%% up to 3 GB)",
    )
    add_count("--tensor-parallel", default=1, help="ranks that divide each layer (default: 1)")
    add_count("--pipeline-parallel", default=1, help="stages that divide the layers (default: 1)")
    # Internal: for the supervisor, the host, and the benchmark's comparison with masking alone.
    add("--exit-with-stdin", action="store_true", help=argparse.SUPPRESS)
    add("--cpu-if-gpu-is-full", action="store_true", help=argparse.SUPPRESS)
    add("--reserved-bytes", type=int, help=argparse.SUPPRESS)
    add("--no-fast-forward", action="store_true", help=argparse.SUPPRESS)

    flags = parser.parse_args(argv)
    flags.split = Split(flags.tensor_parallel, flags.pipeline_parallel)
    if flags.model == "":
        parser.error("--model is empty")
    if flags.split.ranks > MAX_RANKS:
        parser.error(f"--tensor-parallel times --pipeline-parallel must be at most {MAX_RANKS}")
    if not has_key and not is_loopback(flags.host):
        parser.error(f"others can reach --host {flags.host!r}, so set HEARTH_ENGINE_KEY first")
    if flags.draft_model and flags.speculation in ("off", "ngram"):
        parser.error(f"--draft-model has no use with --speculation {flags.speculation}")
    return flags


def _run_rank(flags: argparse.Namespace, key: str | None, placement: Placement) -> NoReturn:
    """It ends abruptly: its threads wait inside torch.distributed, where nothing can stop them."""
    _on_signals(signal.SIG_DFL)
    try:
        if placement.rank == 0:
            os._exit(_serve(flags, key, placement))
        logging.basicConfig(format=f"Rank {placement.rank}: %(message)s", force=True)
        from inference.sharding.follower import follow

        follow(placement, partial(_options, flags))
    except BaseException:
        logger.exception("The rank failed.")
        os._exit(1)


def _serve(flags: argparse.Namespace, key: str | None, placement: Placement | None = None) -> int:
    from inference.http.access import Keys
    from inference.http.listener import bind, serving
    from inference.server.loading import Loader
    from inference.server.routes import Routes

    try:
        listener = bind(flags.host, flags.port)
    except OSError as error:
        logger.error("The engine cannot listen on port %d: %s", flags.port, error.strerror)
        return CANNOT_START
    host = f"[{flags.host}]" if ":" in flags.host else flags.host
    address = f"http://{host}:{listener.getsockname()[1]}"

    routes = Routes(key)
    application = routes.application()
    keys = Keys.from_environment()
    if keys.fault:
        logger.error("%s", keys.fault)
        return CANNOT_START
    if key and keys.admin:
        from inference.host.routes import Host

        application.routes.extend(Host(key, keys.admin, _options(flags, Path())).routes())
    loader = Loader(
        options=lambda folder: _options(flags, folder),
        draft_model=flags.draft_model,
        fast_forward=not flags.no_fast_forward,
        report=routes.wait_for,
    )
    # The server stops before the engine, so that clients see a cut stream, not a failed reply.
    with ExitStack() as afterwards, serving(application, listener):
        if placement:
            routes.wait_for(f"Waiting for all {placement.split.ranks} ranks.")
            from inference.sharding.leader import Leader

            loader = replace(loader, ranks=Leader(placement))
        try:
            model = loader.load(flags.model, flags.fallback_model)
        except ModelError as error:
            logger.error("%s", error)
            return CANNOT_START
        afterwards.callback(model.engine.close)
        gc.collect()
        gc.freeze()  # or each full collection would walk what was loaded, as streams wait
        if placement is None:
            stop_on_signals()
        routes.model = model
        logger.info("The engine serves %s at %s", model.name, address)
        while True:
            time.sleep(1)  # signal.pause() would sleep for good on a signal that came just before


def _options(flags: argparse.Namespace, folder: Path) -> EngineOptions:
    return EngineOptions(
        model=folder,
        threads=flags.threads,
        quantization=flags.quantization,
        context=flags.context,
        model_impl=flags.model_impl,
        kv_tokens=flags.kv_tokens,
        speculation=flags.speculation,
        max_running=flags.max_running,
        max_queued=flags.max_queued,
        spill_bytes=flags.spill_mb << 20,
        gpu_reserve_bytes=flags.gpu_reserve_mb and flags.gpu_reserve_mb << 20,
        cpu_if_gpu_is_full=flags.cpu_if_gpu_is_full,
        reserved_bytes=flags.reserved_bytes,
    )


def stop_on_signals() -> None:
    _on_signals(_interrupt_once)


def _on_signals(handler: Callable[..., object] | signal.Handlers) -> None:
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, handler)


def _interrupt_once(*_: object) -> None:
    """Ctrl-C comes from the terminal and again from the supervisor. One is enough."""
    _on_signals(lambda *_: None)
    raise KeyboardInterrupt


def _die_with_thread(failure: threading.ExceptHookArgs) -> None:
    """Without one of its threads the process would look healthy, and never be restarted."""
    logger.critical("A thread of the engine died.", exc_info=failure.exc_value)
    os._exit(1)


def _exit_with_stdin() -> None:
    """A parent's end of a pipe closes however the parent dies."""
    while os.read(sys.stdin.fileno(), 4096):
        pass
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def number(lowest: int, highest: int = 2**31) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.strip().isdecimal() or not lowest <= int(text) <= highest:
            limits = f"from {lowest}" + (f" to {highest}" if highest < 2**31 else " up")
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number {limits}")
        return int(text)

    return parse


def _model_impl(text: str) -> str:
    """argparse checks a default from the environment by its type, and not against choices."""
    if text not in get_args(ModelImpl):
        raise argparse.ArgumentTypeError(f"{text!r} is not one of {', '.join(get_args(ModelImpl))}")
    return text


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
