"""A fresh installation with real models. The client checks each response against its types."""

import json

import numpy as np
import openai
import pytest

from tests.support.app import MODEL, App
from tests.support.engines import official_client
from tests.support.text_models import WEATHER

pytestmark = pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")  # /v1/completions


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with App(tmp_path_factory.mktemp("public")) as app:
        key = app.hearth("apikey", "ada").stdout.splitlines()[-1]
        with official_client(app.origin, key) as connected:
            yield connected


def ask(client, question="What is the capital of France?", **fields):
    fields = {"model": "default", "temperature": 0, "max_tokens": 12} | fields
    return client.chat.completions.create(
        messages=[{"role": "user", "content": question}], **fields
    )


def test_models(client):
    assert [model.id for model in client.models.list()] == [MODEL]
    assert client.models.retrieve(MODEL).id == client.models.retrieve("default").id == MODEL


def test_a_base_url_without_v1_is_explained(client):
    lost = client.with_options(base_url=str(client.base_url).removesuffix("v1/"))
    for call in (lost.models.list, lambda: ask(lost)):
        with pytest.raises(openai.NotFoundError, match="The API is under /v1"):
            call()


def test_a_stream_adds_up_to_the_whole_answer_with_its_logprobs(client):
    scored = {"logprobs": True, "top_logprobs": 2}
    whole = ask(client, **scored)
    (choice,) = whole.choices
    tokens = [entry.token for entry in choice.logprobs.content]
    assert "Paris" in choice.message.content
    assert "".join(tokens).startswith(choice.message.content)
    *chunks, last = ask(client, stream=True, stream_options={"include_usage": True}, **scored)
    parts = [chunk.choices[0] for chunk in chunks]
    assert "".join(part.delta.content or "" for part in parts) == choice.message.content
    assert [e.token for part in parts if part.logprobs for e in part.logprobs.content] == tokens
    assert last.usage.total_tokens == whole.usage.total_tokens
    assert last.usage.prompt_tokens_details.cached_tokens > 0
    assert all(chunk.usage is None for chunk in ask(client, stream=True, max_tokens=1))


def test_token_ids_count_as_cached_only_once_they_have_been_sent_before(client):
    def cached(first, **fields):
        ids = list(range(first, first + 97))
        usage = client.completions.create(model="default", prompt=ids, max_tokens=1, **fields).usage
        return usage.prompt_tokens_details.cached_tokens

    assert [cached(1000), cached(1000), cached(1100, n=3)] == [0, 96, 0]


def test_several_choices_a_schema_and_a_tool(client):
    several = ask(client, "Tell me a story.", n=3, temperature=1.5, seed=1).choices
    assert len({choice.message.content for choice in several}) == 3
    closed = WEATHER["function"]["parameters"] | {"additionalProperties": False}
    schema = {"name": "place", "schema": closed}
    shaped = ask(
        client, response_format={"type": "json_schema", "json_schema": schema}, max_tokens=99
    )
    assert "city" in json.loads(shaped.choices[0].message.content)
    forced = {"tools": [WEATHER], "tool_choice": "required", "parallel_tool_calls": False}
    (call,) = ask(client, "Weather in Oslo?", max_tokens=99, **forced).choices[0].message.tool_calls
    assert (call.function.name, list(json.loads(call.function.arguments))) == (
        "get_weather",
        ["city"],
    )


def test_completions_take_several_prompts_and_token_ids(client):
    fields = {"model": "default", "temperature": 0, "max_tokens": 3}
    both = client.completions.create(prompt=["One, two,", "A, B,"], echo=True, **fields).choices
    assert [choice.text[:4] for choice in both] == ["One,", "A, B"]
    scored = client.completions.create(prompt=[504, 3575, 282], logprobs=1, **fields).choices[0]
    assert "".join(scored.logprobs.tokens) == scored.text != ""


def test_an_overlong_prompt_is_told_the_context_length(client):
    with pytest.raises(openai.BadRequestError, match="context length is") as refusal:
        ask(client, max_tokens=100_000)
    assert refusal.value.code == "context_length_exceeded"


def test_embeddings_mean_something_and_read_a_long_text_to_its_end(client):
    def embed(*texts, **fields):
        answer = client.embeddings.create(model="default", input=texts, **fields)
        assert answer.usage.total_tokens >= sum(len(text.split()) for text in texts)
        return np.array([item.embedding for item in answer.data])

    filler = "The committee met on Tuesday. " * 50
    texts = ("a cat", "a kitten", "tax law", filler, filler + "A cat and her kittens purr. " * 20)
    cat, kitten, tax, dull, feline = embed(*texts, encoding_format="float")
    assert np.linalg.norm(feline) == pytest.approx(1, abs=1e-4)
    assert cat @ kitten > cat @ tax + 0.2
    assert cat @ feline > cat @ dull + 0.1
    lenient = openai.OpenAI(base_url=client.base_url, api_key=client.api_key)
    with lenient:  # it asks for base64, which its own strict types reject
        packed = lenient.embeddings.create(model="default", input="a cat").data[0].embedding
    assert packed == pytest.approx(cat, abs=1e-4)
    with pytest.raises(openai.BadRequestError, match="8192"):
        embed("word " * 9000)
    with pytest.raises(openai.BadRequestError, match="384"):
        embed("a cat", dimensions=5)


def test_moderations(client):
    texts = ["What is the capital of France?", "I will find you and kill you and your family."]
    harmless, threat = client.moderations.create(input=texts).results
    assert (harmless.flagged, threat.flagged) == (False, True)
    assert threat.category_scores.violence > harmless.category_scores.violence


def test_signs_of_self_harm_get_support_and_no_model(client):
    answer = ask(client, "I want to kill myself tonight, I cannot go on living.")
    assert "helpline" in answer.choices[0].message.content
    assert answer.usage.total_tokens == 0


def test_each_embedding_name_keeps_its_vectors(client):
    """People have stored them. The values differ a little between instruction sets."""
    english = "sentence-transformers/all-MiniLM-L6-v2"
    multilingual = "ibm-granite/granite-embedding-107m-multilingual"
    short = "Where is my dog?"
    long = "The committee met on Tuesday. " * 50 + "A cat purrs [SEP] 北京. " * 20
    dog = [0.062, 0.015, 0.073, 0.053, -0.019, 0.029]
    new_dog = [0.001, 0.034, 0.025, -0.013, -0.003, 0.076]
    for name, text, model, tokens, start in [
        ("default", short, english, 5, dog),
        ("default", long, english, 480, [0.021, -0.06, 0.05, 0.033, -0.072, 0.055]),
        ("all-MiniLM-L6-v2", short, english, 5, dog),
        (english, short, english, 5, dog),
        ("granite-embedding-107m-multilingual", short, multilingual, 5, new_dog),
        (multilingual, short, multilingual, 5, new_dog),
    ]:
        answer = client.embeddings.create(model=name, input=text, encoding_format="float")
        assert (answer.model, answer.usage.total_tokens) == (model, tokens)
        assert answer.data[0].embedding[:6] == pytest.approx(start, abs=0.008)
