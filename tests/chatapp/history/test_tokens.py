import base64
import random
from pathlib import Path

import pytest
from tokenizers import Tokenizer

from chatapp.llm import tokens
from inference.hub import model_folder
from tests.support.engines import SMALL_MODEL

TEXTS = {
    "English": "The committee has postponed its decision until the figures are in. " * 5,
    "German": "Die Geschäftsführung hat ihre Entscheidung über den Zuschuss verschoben. " * 5,
    "Russian": "Комитет отложил решение до получения окончательных данных. " * 5,
    "Chinese": "委员会已将决定推迟到数据齐全之后再作出。" * 5,
    "emoji": "🎉🙂👍🏽🚀 " * 10,
    "numbers": "2026-03-14, 1234567.89; " * 10,
    "base64": base64.b64encode(random.Random(1).randbytes(600)).decode(),
    "code": Path(tokens.__file__).read_text(),
}


@pytest.mark.parametrize("kind", TEXTS)
def test_the_estimate_errs_high_but_not_wildly(kind):
    tokenizer = Tokenizer.from_file(str(model_folder(SMALL_MODEL) / "tokenizer.json"))
    exact = len(tokenizer.encode(TEXTS[kind]).ids)
    assert exact <= tokens.at_most(TEXTS[kind]) <= 2.2 * exact
