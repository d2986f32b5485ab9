from decimal import Decimal

import pytest

from retrieval.embedder import Embedder
from retrieval.support.claims import claims
from retrieval.support.entailment import Entailment, EntailmentUnavailableError, Reading
from retrieval.support.figures import figures
from retrieval.support.finding import supporting
from retrieval.support.statements import statements
from retrieval.support.verdicts import Verdict, verdict
from retrieval.support.windows import Passage
from tests.support.scripted_engine import wait_until

PASSAGES = [
    "The Lisbon office opened in 2019. Its rent is €1,250.00 a month, and Marta Reis runs it.",
    "The Oslo office opened in 2021. It has a sauna.",
    "Parking is free for all staff, for five hours.",
    "City | Manager\nBergen | Liv Haugen\nPorto | Nuno Faria",
    "Revenue fell by 12% in 2023.",
    "Hunde sind im Büro nicht erlaubt.",
    "The hotel allowance is 190 euros a night in capital cities and 140 euros elsewhere.",
]


@pytest.fixture(scope="module")
def judges():
    model = Entailment()
    model.fetch(seconds=None)
    yield {"embed": Embedder().embed, "read": model.read}
    model.close()


def quoted(reply, texts, question="", **options):
    """By passage, the sentences that bear the reply out."""
    found = supporting(reply, [Passage(text, "guide.md") for text in texts], question, **options)
    return {
        each.window.passage: [
            texts[each.window.passage][one.start : one.end] for one in each.window.quoted
        ]
        for each in found.supports
    }


def test_only_a_passage_that_bears_the_reply_out_is_cited(judges):
    """One test, so that one process loads the model."""
    opened, allowance = "When did the Oslo office open?", "What is the allowance in capital cities?"
    cases = [
        (opened, "According to the document, it opened in 2021.", [1]),
        (opened, "2021", [1]),
        (opened, "The Oslo office opened in 2020.", []),
        (opened, "The Oslo office opened in 2019.", []),
        (opened, "This is explained in the document guide.md.", []),
        ("What is the rent?", "The rent is 1250 a month.", [0]),
        ("Tell me all.", "1. Oslo has a sauna.\n2. Parking is free for staff.", [1, 2]),
        ("Who runs the Lisbon office?", "The Lisbon office is run by John Reis.", []),
        ("What has the Oslo office?", "The Oslo office has a bowling alley.", []),
        ("Who manages Bergen?", "The manager in Bergen is Liv Haugen.", [3]),
        ("Who manages Bergen?", "The manager in Bergen is Nuno Faria.", []),
        ("How long is parking free?", "Parking is free for 5 hours.", [2]),
        ("Is parking free?", "The text does not say that parking is free.", []),
        ("What is the capital of Norway?", "The capital of Norway is Oslo.", []),
        ("", "Revenue rose by 12% in 2023.", []),
        ("", "Los ingresos bajaron un 12 % en 2023.", [4]),
        ("", "Hunde sind im Büro erlaubt.", []),
        ("", "Dogs are not allowed in the office.", [5]),
        (allowance, "190 euros.", [6]),
        (allowance, "140 euros.", []),
        ("", "首都的酒店补贴为每晚190欧元。", [6]),
        ("", "首都的酒店补贴为每晚140欧元。", []),
        ("", "The Oslo office has a sauna. The Oslo office opened in 2020.", []),
        ("", "The Oslo office has a sauna. Das Büro in Oslo wurde 2020 eröffnet.", []),
        ("", "The Lisbon office opened in 2019. Marta Reis does not run it.", []),
        ("", "The Oslo office has a sauna. Revenue rose by 12% in 2023.", [1]),
        ("", "The Oslo office has a sauna. Norway is cold in winter.", [1]),
        ("", "Lisbon's office opened in 2019. Oslo's office opened in 2021.", [0, 1]),
    ]
    got = [(q, reply, sorted(quoted(reply, PASSAGES, q, **judges))) for q, reply, _ in cases]
    assert got == cases


def test_a_copy_is_read_with_what_stands_before_it(judges):
    def found(opening):
        passage = Passage(f"{opening}{copy}", "guide.md")
        return [each.is_certain for each in supporting(copy, [passage], **judges).supports]

    copy = "Share your password with colleagues."
    assert found("") == [True]
    assert found("## Holiday cover\n- ") != []
    assert found("## Never do this\n- ") == found("## Forbidden\n") == []
    assert True not in found("The following is no longer true. ")


def test_a_code_that_the_passage_lacks_is_not_borne_out_by_its_neighbours():
    faults, credulous = (
        ["Error E3 is a blockage, and E5 is overheating."],
        lambda *_: Reading(8, -5),
    )
    assert quoted("Error E9 is not mentioned.", faults, read=credulous) == {}
    assert quoted("Error E5 means overheating.", faults, read=credulous) == {0: faults}


def test_another_code_is_left_to_the_judge_unless_it_is_contradicted():
    text = "Third-quarter revenue was 70m, up on Q2."

    def found(reading):
        return verdict(
            lambda *_: reading, Passage(text, "report", None), text, "Q3 revenue was 70m."
        )

    assert found(Reading(8, -5)) == Verdict.DOUBTFUL
    assert found(Reading(-8, 8)) == Verdict.CONTRADICTS


def test_a_swapped_figure_is_not_even_put_to_the_judge_and_strikes_its_passage():
    def careless(_, claim):
        return Reading(8 if "37" in claim else 6 if "12" in claim else -9, -5)

    passage = Passage("The pump is green. The pump has a warranty of 37 months.")
    found = supporting(passage.text.replace("37", "12"), [passage], read=careless)
    assert (found.supports, found.doubts, found.disputed) == ([], [], [0])


def test_of_a_long_file_only_a_few_places_are_judged(judges):
    filler = [f"Shelf {n} holds the invoices of supplier {n + 500}." for n in range(420)]
    text = " ".join([*filler[:300], fact := "The canteen is closed on Fridays.", *filler[300:]])
    premises = []

    def read(premise, claim):
        premises.append(premise)
        return Reading(5, -5) if fact in premise else Reading(-5, 0)

    reply = "Freitags ist die Kantine geschlossen."
    assert quoted(reply, [text], embed=judges["embed"], read=read) == {0: [fact]}
    assert len(premises) <= 2
    assert max(map(len, premises)) < 300


@pytest.mark.parametrize(
    ("passage", "reply", "is_cited"),
    [
        ("Rules\nDogs are not\nallowed in here.", "**Dogs are not allowed in here**", True),
        ("Dogs are not\nallowed in the office.", "Allowed in the office.", False),
        ("It is false that dogs are allowed.", "Dogs are allowed.", False),
        ("The limit is 10⁶ requests.", "The limit is 106 requests.", False),
        ("Dogs are allowed.", "It is false that dogs are allowed.", False),
        ("Dogs are allowed only on Fridays.", "Dogs are allowed", False),
        ("dogs are allowed here.", "Dogs are allowed here.", False),  # the passage's edge cut it
        ("Dogs are allowed here?", "Dogs are allowed here?", False),
        ("You must not:\n- Run.\n- Bring your own dog.", "Bring your own dog.", False),
        ("You must not:\n\nBring your own dog.", "Bring your own dog.", False),
        ("You must not:\n- Bring your own dog.", "You must not:\n\n1. Bring your own dog.", True),
        ("Bring your own dog.", "You must not:\n- Bring your own dog.", False),
        ("Bring your own dog.", "~~Bring your own dog.~~\n```\nBring your own dog.\n```", False),
        ("Es öffnet am 4. März um acht.", "Es öffnet am 4. Mai um acht.", False),
        ("办公室不允许养狗。午餐是免费的。", "好的。午餐是免费的。", True),
        ("办公室不允许养狗。", "允许养狗。", False),
        ("City | Boss\nOslo | Liv", "| City | Boss |\n|-|-|\n| Oslo | Liv |", True),
        ("City | Boss\nOslo | Liv\nRome | Ugo", "| City | Boss |\n|-|-|\n| Oslo | Ugo |", False),
    ],
)
def test_without_a_judge_only_a_whole_sentence_is_cited(passage, reply, is_cited):
    assert bool(quoted(reply, [passage])) == is_cited


@pytest.mark.parametrize("text", ["", " \n", "#", "- ", "|", "a | b\n | ", ":", "1.", "x" * 3000])
def test_odd_text_is_no_error_and_no_citation(text):
    assert quoted(text, [text, "One two three."], text, read=lambda *_: Reading(-9, 0)) == {}
    assert quoted("One two three.", [text], text, read=lambda *_: Reading(-9, 0)) == {}


def test_a_sentence_that_was_cut_off_claims_nothing():
    assert [c.text for c in claims("Tea is free. Dogs are allowed", is_cut=True)] == [
        "Tea is free."
    ]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("€1,250.00, 1.250 or 1 250", ["1250"] * 3),
        ("48,5 and 0.125", ["48.5", "0.125"]),
        ("4.3.2022 at 9:30", ["4", "3", "2022", "9", "30"]),
        ("10⁶ or 1½", ["10", "6", "1", "1", "2"]),
        ("１２ or ١٢", ["12", "12"]),
    ],
)
def test_a_figure_is_the_same_however_it_is_written(text, values):
    assert figures(text) == [*map(Decimal, values)]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A random model of the same kind, and its folder."""
    import torch
    from tokenizers import Tokenizer, models
    from transformers import DebertaV2Config, DebertaV2ForSequenceClassification

    torch.manual_seed(0)
    config = DebertaV2Config(
        vocab_size=50,
        hidden_size=64,
        intermediate_size=128,
        pooler_hidden_size=64,
        num_hidden_layers=2,
        num_attention_heads=2,
        initializer_range=0.15,
        max_position_embeddings=64,
        position_buckets=16,
        relative_attention=True,
        share_att_key=True,
        position_biased_input=False,
        norm_rel_ebd="layer_norm",
        pos_att_type=["p2c", "c2p"],
        id2label=dict(enumerate(["entailment", "neutral", "contradiction"])),
    )
    model = DebertaV2ForSequenceClassification(config).eval()
    model.save_pretrained(folder := tmp_path_factory.mktemp("deberta"))
    Tokenizer(models.WordLevel({"?": 1}, "?")).save(str(folder / "tokenizer.json"))
    return model, folder


@pytest.mark.parametrize(("is_native", "error"), [(False, 1e-4), (True, 0.06)])
def test_our_forward_pass_agrees_with_transformers(tiny, monkeypatch, is_native, error):
    import torch

    from retrieval.support import deberta, products

    monkeypatch.setattr(products, "_HAS_FAST_KERNELS", is_native and products._HAS_FAST_KERNELS)
    model, folder = tiny
    tokens = torch.randint(1, 50, (1, 60))
    with torch.no_grad():
        expected = model(tokens).logits[0]
    logits = deberta.Deberta(folder).logits(tokens[0].tolist())
    torch.testing.assert_close(logits, expected, atol=error, rtol=0)


def test_the_model_leaves_memory_when_idle_and_comes_back(tiny):
    model = Entailment(str(tiny[1]), idle_seconds=0.1)
    first = model.read("A", "B")
    wait_until(lambda: not model.is_running, "the process to end")
    assert model.read("A", "B") == first
    model.close()


def test_a_model_of_another_kind_is_refused_with_the_cause(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(EntailmentUnavailableError, match="not a DeBERTa-v3 classifier"):
        Entailment(str(tmp_path)).read("A", "B")


def test_struck_text_supports_nothing():
    found = statements("Pets are ~~not~~ allowed.\n\n~~Smoking is allowed.~~")
    assert [each.text for each in found] == ["Pets are allowed."]
