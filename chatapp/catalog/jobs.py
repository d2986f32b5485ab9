import logging
from datetime import timedelta

from chatapp.base.jobs.registry import job
from chatapp.catalog import hosting
from chatapp.catalog.models import Entry
from chatapp.llm import engine
from inference.client import EngineError

logger = logging.getLogger(__name__)


@job("catalog.declare", every=timedelta(minutes=1))
def declare() -> None:
    """A download goes on, and its model comes to be offered, with no admin watching."""
    kinds = set(Entry.objects.values_list("kind", flat=True))
    try:
        if Entry.Kind.HOSTED in kinds:
            engine.run(lambda _: hosting.declare())
        if kinds:
            engine.run(lambda _: hosting.note_built_in())
    except EngineError as error:
        logger.info("The engine was not told of its models: %s", error)
