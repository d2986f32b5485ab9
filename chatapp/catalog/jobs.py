import logging
from datetime import timedelta

from chatapp.base.jobs.registry import job
from chatapp.catalog import cards, hosting, judges
from chatapp.catalog.models import Entry
from chatapp.judge import trials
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


@job("catalog.try_judges", every=timedelta(seconds=15))
def try_judges() -> None:
    """Often, since a new installation does without its judge until this has run."""
    if judges.is_off():
        return
    try:
        catalog = engine.run(lambda _: cards.read())
    except EngineError as error:
        logger.info("No model was checked as a judge: %s", error)
        return
    for model in judges.in_use(catalog):
        trials.run_missing(model, judges.unused())
