import pytest


@pytest.mark.parametrize("page", ["", "temporary"])
def test_the_model_is_told_the_browsers_time_zone(app, visit, person, engine, page):
    engine.keeps_date = True
    tab = visit(app.url, person, timezone_id="Pacific/Chatham").open(page)
    tab.ask("Which day is it?")
    tab.ask("Are you sure?")

    first, second = (turn["messages"] for turn in engine.turns)
    assert first[0]["content"].endswith("(time zone: Pacific/Chatham).")
    assert second[: len(first)] == first
    assert second[-1]["content"] == "Are you sure?"
