"""Decides between the native kernels and transformers, and imports that only if it is needed."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from inference.options import EngineOptions, ModelError, UnwiredError

if TYPE_CHECKING:
    from inference.transformers_backend.model import TransformersModel

Native = TypeVar("Native")


def native_or_transformers(
    options: EngineOptions, native: Callable[[], Native], *, sharded: bool = False
) -> "Native | TransformersModel":
    """`native` may raise UnwiredError. No weights are read, so this can vet a download."""
    if options.model_impl == "transformers":
        reason = options.notice or "--model-impl transformers (HEARTH_MODEL_IMPL) asks for that."
    else:
        try:
            return native()
        except UnwiredError as error:
            reason = str(error)
    if options.model_impl == "native":
        raise ModelError(f"{reason} Without --model-impl native, transformers would run it.")

    from inference.transformers_backend.model import TransformersModel

    model = TransformersModel(options, reason)
    if sharded:
        raise ModelError(
            f"This model would run through transformers, which cannot be sharded. {reason} Leave "
            "out --tensor-parallel and --pipeline-parallel, or choose another model."
        )
    model.require_room()
    return model
