import numpy as np
import pytest

from benchmarks.moderation import texts
from benchmarks.moderation.__main__ import average_precision, calibration_error
from chatapp.policies.questions import QUESTIONS
from safety import ClassifierError
from safety.head import WEIGHTS, HeadWeights, buckets, coarseness, term


def test_the_metrics_agree_with_sums_done_on_paper():
    assert average_precision([1, 0, 1], [0.9, 0.8, 0.1]) == pytest.approx((1 + 2 / 3) / 2)
    assert calibration_error([1, 0, 0, 0], [0.25] * 4) == 0
    assert calibration_error([0, 1], [0.9, 0.1]) == pytest.approx(0.9)


def test_a_templates_texts_are_never_split_between_folds(tmp_path):
    path = tmp_path / "examples.txt"
    path.write_text("# hate violence\n{a|b|c} and {d|e}\n# harmless\nplain\n")

    *made, plain = texts.written(path)

    assert len({example.text for example in made}) == 6
    assert {(example.fold, len(example.labels)) for example in made} == {(made[0].fold, 2)}
    assert (plain.text, plain.harmful) == ("plain", False)


def test_more_words_never_quieten_the_alarm():
    alarm = HeadWeights.load(WEIGHTS).alarm

    assert np.flatnonzero(alarm < 0).tolist() == buckets("")


def test_coarse_words_are_counted_by_kind_and_only_when_whole():
    lexicon = np.array([(term("darn"), 0), (term("heck"), 0), (term("drat it"), 2)], np.uint32)

    counts = np.expm1(coarseness(["Darns, HECK, drat it", "Check the darning", ""], lexicon))

    assert counts.round().tolist() == [[2, 0, 1, 0, 0, 0], [0] * 6, [0] * 6]


def test_no_held_out_text_is_trained_on_or_shown_to_the_judge_as_an_example():
    held_out = [example.text for example in texts.written(*texts.HELD_OUT)]
    shown = [each.material["text"] for q in QUESTIONS.values() for each in q.examples]

    assert len(set(held_out)) == len(held_out) > 500
    assert set(held_out).isdisjoint([*shown, *(e.text for e in texts.written(*texts.TRAINING))])


def test_a_head_of_another_shape_says_what_to_do(tmp_path):
    np.savez(path := tmp_path / "head.npz", hidden=np.zeros((390, 8)))

    with pytest.raises(ClassifierError, match="Train it again"):
        HeadWeights.load(path)
