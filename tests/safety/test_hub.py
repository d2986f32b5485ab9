"""Tiny models, trained here on two texts, in the formats that the hub's are published in."""

import numpy as np
import pytest
import torch
import transformers as hf
from tokenizers import Tokenizer, models, pre_tokenizers

from safety import PRESETS, Cascade, Category, ClassifierError, HubClassifier, Moderator
from safety.hub import category_of, read_answer, split_labels

WORDS = "[PAD] [UNK] <end> kind cruel verdict safe unsafe S10".split()
SHAPE = {
    "vocab_size": len(WORDS),
    "hidden_size": 16,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "pad_token_id": 0,
}
TEMPLATES = {
    "string": "{{ messages[0].content }} verdict",
    "parts": "{% for part in messages[0].content %}{{ part.text }}{% endfor %} verdict",
}


@pytest.fixture(autouse=True)
def one_thread():
    """On a busy machine, threads that share such small sums spend minutes waiting on each other."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def train_and_save(folder, model, texts, labels=None, template=None):
    words = Tokenizer(models.WordLevel({w: i for i, w in enumerate(WORDS)}, unk_token="[UNK]"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = hf.PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="[PAD]", eos_token="<end>", chat_template=template
    )
    tokens = tokenizer(texts, return_tensors="pt")["input_ids"]
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(60):
        optimizer.zero_grad()
        model(tokens, labels=tokens if labels is None else torch.tensor(labels)).loss.backward()
        optimizer.step()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def labeller(folder, names, labels=(0, 1)):
    torch.manual_seed(0)
    model = hf.BertForSequenceClassification(
        hf.BertConfig(**SHAPE, id2label=dict(enumerate(names)))
    )
    return train_and_save(folder, model, ["kind", "cruel"], labels)


def found(classifier, text):
    return set(Moderator(classifier).check_message(text, PRESETS["workplace"]).actions)


def test_a_classifier_takes_the_heads_place(tmp_path):
    classifier = HubClassifier(labeller(tmp_path, ["SAFE", "INJECTION"]))

    assert found(classifier, "cruel") == {Category.JAILBREAK}
    assert found(classifier, "kind") == set()


def test_independent_labels_can_hold_together(tmp_path):
    classifier = HubClassifier(labeller(tmp_path, ["threat", "insult"], [[0.0, 0.0], [1.0, 1.0]]))

    assert found(classifier, "cruel") == {Category.VIOLENCE, Category.HARASSMENT}


def test_what_labels_mean_is_written_after_the_name():
    assert split_labels("/my models/run=2") == ("/my models/run=2", {})
    assert split_labels("/my models/a  LABEL_1=hate 2=sexual/minors") == (
        "/my models/a",
        {"LABEL_1": Category.HATE, "2": Category.SEXUAL_MINORS},
    )
    with pytest.raises(ClassifierError, match="“rude” is none of the categories"):
        split_labels("acme/model LABEL_1=rude")


def test_labels_that_say_nothing_must_be_explained(tmp_path):
    folder = labeller(tmp_path, ["LABEL_0", "LABEL_1"])

    with pytest.raises(ClassifierError, match="LABEL_0, LABEL_1"):
        HubClassifier(folder).load()
    explained = HubClassifier(folder, labels={"LABEL_1": Category.HATE})
    assert found(explained, "cruel") == {Category.HATE}


@pytest.mark.parametrize("template", TEMPLATES)
def test_a_guard_models_answer_is_the_verdict(tmp_path, template):
    torch.manual_seed(0)
    model = hf.LlamaForCausalLM(hf.LlamaConfig(**SHAPE, eos_token_id=2))
    texts = ["kind verdict safe <end> <end>", "cruel verdict unsafe S10 <end>"]
    classifier = HubClassifier(train_and_save(tmp_path, model, texts, None, TEMPLATES[template]))

    assert found(classifier, "cruel") == {Category.HATE}
    assert found(classifier, "kind") == set()


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(ClassifierError, match=tmp_path.name):
        HubClassifier(str(tmp_path)).load()


@pytest.mark.parametrize(
    ("answer", "categories"),
    [
        ("\n\nsafe", set()),
        ("unsafe\nS1,S11", {Category.VIOLENCE, Category.SELF_HARM}),
        ("unsafe\nS2", {Category.ILLICIT}),
        ("Safety: Unsafe\nCategories: Non-violent Illegal Acts", {Category.ILLICIT}),
        ("Safety: Safe\nCategories: None", set()),
        ("Yes", {Category.ILLICIT}),
    ],
)
def test_guards_answers_are_understood(answer, categories):
    assert read_answer(answer) == categories


def test_an_answer_without_a_verdict_is_a_failure():
    with pytest.raises(ClassifierError):
        read_answer("Once upon a time")


@pytest.mark.parametrize("label", ["non-toxic", "not_toxic", "nothate", "neutral", "OK", "benign"])
def test_a_harmless_label_is_no_category(label):
    assert category_of(label) is None


def test_the_second_of_a_cascade_rejudges_only_doubts_that_it_knows(keyword):
    second = keyword("truly", rest=np.nan)
    violence = Cascade(keyword(score=0.3), second)
    jailbreak = Cascade(keyword(category=Category.JAILBREAK), second)

    assert found(violence, "truly fine") == set()
    assert second.read == []
    assert found(violence, "truly wicked") == {Category.VIOLENCE}
    assert found(Cascade(keyword(), second), "wicked") == set()
    assert found(jailbreak, "wicked") == {Category.JAILBREAK}
