from chatapp.base.jobs.registry import job
from chatapp.catalog import cards
from chatapp.llm import engine
from chatapp.tools import choosing
from chatapp.tools.models import ToolSettings


@job(choosing.CHECK)
def check_choice(model_id: str) -> None:
    for listing in engine.run(lambda _: cards.read()).listings:
        if listing.card.id == model_id and choosing.is_due(listing.card, ToolSettings.current()):
            choosing.check(listing.card)
