from tests.support.app import App


def test_a_real_model_fills_a_chosen_tool_and_the_steps_stay_in_its_cache(tmp_path):
    with App(tmp_path, context=2048, classifier=False) as app:
        ada, greedy = app.api("ada"), {"temperature": 0, "max_tokens": 12}
        chat = ada.new_chat()
        # Too short to copy a tag. Such a reply is cut off, and its prompt's length only estimated.
        adding = ada.say(chat, "Add 17 and 25.", tool="calculator", temperature=0, max_tokens=2)
        first = ada.finished(adding, 200)
        second = ada.ask(chat, "Thank you.", **greedy)
        coding = ada.say(ada.new_chat(), "Print the sum of 2 and 3.", tool="python", **greedy)
        programs = ada.finished(coding, 200)["tool_calls"]
    assert "print(" in programs[0]["arguments"]["code"]
    assert "```" not in programs[0]["arguments"]["code"]
    assert first["status"] == "complete"
    assert list(first["tool_calls"][0]["arguments"]) == ["expression"]
    block = 16
    assert second["trace"]["cached_tokens"] > first["trace"]["prompt_tokens"] - block
