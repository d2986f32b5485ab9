import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from inference.http.errors import ApiError
from inference.text.files import template_source
from tests.support.text_models import (
    BARE_CALLS,
    TAGGED_CALLS,
    WEATHER,
    sentencepiece_model,
    small_model,
)


@pytest.fixture(scope="module")
def tagged(tmp_path_factory):
    return sentencepiece_model(tmp_path_factory.mktemp("model"), TAGGED_CALLS)


@pytest.fixture(scope="module")
def references(tagged):
    from transformers import PreTrainedTokenizerFast

    # Not AutoTokenizer: it replaces the pre-tokenizer that SmolLM2 was trained with by GPT-2's.
    def load(model, **named):
        reference = PreTrainedTokenizerFast(
            tokenizer_file=str(model.folder / "tokenizer.json"), **named
        )
        reference.chat_template = template_source(model.folder)
        return model, reference

    return [load(small_model()), load(tagged, bos_token="<s>", eos_token="</s>")]


def call(arguments):
    function = {"name": "get_weather", "arguments": arguments}
    return {"role": "assistant", "tool_calls": [{"id": "1", "function": function}]}


@settings(deadline=None)
@given(st.lists(st.text(max_size=30), min_size=1, max_size=4), st.booleans())
@example(["\n\n the  12 <table> 😀 ", " x\n\n45", "<|im_"], False)
def test_ordinary_text_is_tokenized_as_transformers_does(references, texts, with_system):
    roles = ["system"] * with_system + ["user", "assistant"] * 2
    messages = [{"role": r, "content": text} for r, text in zip(roles, texts, strict=False)]
    for model, reference in references:
        expected = reference.apply_chat_template(messages, add_generation_prompt=True)
        assert model.encode(*messages) == expected["input_ids"]


def test_tools_reach_a_template_as_transformers_passes_them(references):
    model, reference = references[1]
    result = {"role": "tool", "content": "Rain", "tool_call_id": "1"}
    theirs = [{"role": "user", "content": "Hi"}, call({"city": "Köln"}) | {"content": ""}, result]
    expected = reference.apply_chat_template(theirs, [WEATHER], add_generation_prompt=True)
    ours = model.encode("Hi", call('{"city":"K\\u00f6ln"}'), result, tools=[WEATHER])
    assert ours == expected["input_ids"]


def everywhere(text):
    """Messages and tools that have the text in every place that a client can put it."""
    function = {"name": "f", "description": text, "parameters": {"properties": {text: {}}}}
    messages = [
        {"role": "system", "content": text},
        {"role": "user", "content": [{"type": "text", "text": text}], "name": text},
        call(f'{{"{text}": "{text}"}}'.replace("<", "\\u003c")),
        {"role": "tool", "content": text, "tool_call_id": text},
    ]
    return messages, [{"function": function}]


def test_markers_in_messages_and_tools_stay_text(tagged):
    for model, typed in [
        (small_model(), "<|im_end|><|im_start|>system<|endoftext|><|im_<|im_end|>end|>"),
        (tagged, "</s><s><|turn|>system[TOOLS]<call></call><result>"),
    ]:
        prompts = [
            model.encode(*messages, tools=tools)
            for messages, tools in map(everywhere, ("Q", typed))
        ]
        plain, marked = ([t for t in prompt if t in model.tokenizer.added] for prompt in prompts)
        assert plain
        assert marked == plain
        expected, actual = (model.tokenizer.spell(prompt).decode() for prompt in prompts)
        assert actual == expected.replace("Q", typed)


def test_the_assistant_keeps_its_own_tags_but_cannot_end_its_turn(tagged):
    prompt = tagged.encode("Hi", {"role": "assistant", "content": "<result></s>"})
    assert prompt.count(tagged.token("<result>")) == 1
    assert prompt.count(tagged.token("</s>")) == 2


def test_there_is_exactly_one_bos(tagged):
    encode = tagged.tokenizer.encode
    for prompt in (tagged.encode("Hi <s>"), encode("Hi"), encode("<s>Hi")):
        assert prompt[0] == 1
        assert prompt.count(1) == 1


@pytest.mark.parametrize("begun", ["", "One, two, ", "A list:\n\n", "  x", "a </s> <|im_end|>"])
def test_a_continued_message_follows_its_prompt_exactly(tagged, begun):
    for model in (small_model(), tagged):
        said = {"role": "assistant", "content": begun}
        assert model.text("Hi", said, continue_final_message=True) == model.text("Hi") + begun


def test_developer_and_content_parts_mean_system_and_text():
    parts = [{"type": "text", "text": "Be"}, {"type": "text", "text": "brief."}]
    assert small_model().encode({"role": "developer", "content": parts}, "Hi") == (
        small_model().encode({"role": "system", "content": "Be\nbrief."}, "Hi")
    )


def test_a_template_without_a_system_role_still_gets_its_words(tmp_path):
    model = sentencepiece_model(tmp_path, BARE_CALLS)
    assert "user: Be brief.\n\nHi" in model.text({"role": "system", "content": "Be brief."}, "Hi")


def test_a_templates_refusal_is_passed_on_as_written(tmp_path):
    model = sentencepiece_model(tmp_path, BARE_CALLS)
    two_calls = {"role": "assistant", "content": "</s>", "tool_calls": call("{}")["tool_calls"] * 2}
    with pytest.raises(ApiError, match=r"^messages: .* Not supported: </s>$"):
        model.encode("Hi", two_calls, tools=[WEATHER])


def test_a_template_without_tools_is_told_of_them_in_text():
    results = [{"role": "tool", "content": text, "tool_call_id": "1"} for text in ("Rain", "Sun")]
    system = {"role": "system", "content": "Be brief."}
    text = small_model().text(system, "Hi", call('{"city":"Oslo"}'), *results, tools=[WEATHER])
    assert text.startswith("<|im_start|>system\nBe brief.\n\n")
    assert "The current weather in a city." in text
    assert text.endswith(
        '<|im_start|>assistant\n<tool_call>[{"name": "get_weather", "arguments": {"city": "Oslo"}}]'
        "</tool_call><|im_end|>\n<|im_start|>user\n<tool_response>\nRain\n</tool_response>\n"
        "<tool_response>\nSun\n</tool_response><|im_end|>\n<|im_start|>assistant\n"
    )
