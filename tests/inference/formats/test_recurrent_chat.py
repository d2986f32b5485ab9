"""Qwen3.5's template on a model with a recurrent state, which resumes only from a snapshot."""

from inference.assembly import Assembly
from inference.options import EngineOptions
from tests.support.models import FAMILIES, random_model
from tests.support.real_formats import real_format
from tests.support.text_models import WEATHER


def test_the_next_turn_reuses_the_prompt_though_the_template_drops_its_reasoning(tmp_path):
    model = real_format("qwen 3.5")
    random_model(tmp_path, **FAMILIES["qwen3.5"] | {"vocab_size": len(model.tokenizer.pieces)})
    options = EngineOptions(
        tmp_path,
        quantization="none",
        cache_dir=tmp_path,
        speculation="off",
        kv_tokens=4096,
        threads=1,
    )
    stepper = Assembly(options).stepper
    call = {"id": "1", "function": {"name": "get_weather", "arguments": '{"city": "Oslo"}'}}
    called = {"role": "assistant", "reasoning_content": "Hm.", "tool_calls": [call]}
    result = {"role": "tool", "content": "Rain. " * 100, "tool_call_id": "1"}
    answer = {"role": "assistant", "reasoning_content": "So.", "content": "Rain."}

    chat, previous = [], 0
    for news in (["Oslo?" + " Please." * 30], [called, result], [answer, "Why?"], [answer, "Oh."]):
        chat += news
        (request,), events = model.plan(*chat, tools=[WEATHER], max_tokens=2).requests, []
        stepper.add(request, 0, events.append)
        while stepper.busy:
            stepper.step()
        assert events[-1].finish_reason == "length"
        assert events[-1].cached_tokens >= 0.95 * previous
        previous = len(request.prompt)
