import pytest

from inference.text.reasoning import ReasoningSplitter
from tests.support.text_models import sentencepiece_model

THINKS_FIRST = """\
{% for message in messages %}<|turn|>{{ message.content }}{% endfor %}<|turn|><think>
{% if enable_thinking is false %}</think>{% endif %}"""


@pytest.mark.parametrize(
    ("begun", "text", "reasoning", "answer"),
    [
        ("", "<think>\nIs 1 < 2?\n\nYes.\n</think>\n\nIt is. ", "Is 1 < 2?\n\nYes.", "It is. "),
        ("", " <think>\n\n</think>\n\nHi", "", "Hi"),
        ("", " <thing> and <think>", "", " <thing> and <think>"),
        ("", "<thi", "", "<thi"),
        ("", "<think>Cut off </thi", "Cut off </thi", ""),
        ("", "<think>a</think>b</think>", "a", "b</think>"),
        ("<think>", "\nOpened for it</think>Yes", "Opened for it", "Yes"),
        ("<think>\nHalf", " way\n</think>\n\nYes", " way", "Yes"),
        ("<think>\nDone\n</think>\n\nYes,", " <think>", "", " <think>"),
    ],
)
def test_a_reply_splits_alike_wherever_it_is_cut(begun, text, reasoning, answer):
    for pieces in [list(text), *([text[:cut], text[cut:]] for cut in range(len(text)))]:
        splitter = ReasoningSplitter(begun)
        parts = [*map(splitter.feed, pieces), splitter.flush()]
        assert ["".join(side) for side in zip(*parts, strict=True)] == [reasoning, answer]


def test_a_template_that_opens_the_block_opens_it_once_and_can_be_told_not_to(tmp_path):
    model = sentencepiece_model(tmp_path, THINKS_FIRST)
    begun = {"role": "assistant", "content": "<think>\nHalf"}
    assert model.text("Hi", begun, continue_final_message=True).endswith("|><think>\nHalf")
    assert model.text("Hi", chat_template_kwargs={"enable_thinking": False}).endswith("</think>")
