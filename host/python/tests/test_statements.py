"""Options about single arrays, as far as they are read with no GPU."""

import numpy
import pytest
import warpwatch
from warpwatch._statements import Predicate, tolerances


def double(x):
    return x * 2


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"domain": {"y": (0, 1)}}, "domain has 'y', which is no argument.*are: x"),
        ({"domain": {"x": (1, 0)}}, "give finite ends"),
        ({"domain": (0, 1)}, "a range for each argument"),
        ({"scratch": ["y"]}, "scratch has 'y'"),
        ({"atol": {0: -1}}, "isn't negative"),
        ({"allow": "races"}, "can't be allowed; give any of .*race"),
        ({"agree": 3}, "agree can't be called"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(options, words):
    with pytest.raises(warpwatch.InputError, match=words):
        warpwatch.compare([double, double], numpy.ones(4), **options)


def test_a_misspelt_code_cannot_be_denied():
    with pytest.raises(warpwatch.InputError, match="there is no finding"):
        warpwatch.assert_not_slower(double, double, numpy.ones(4), deny=["spill"])


def test_tolerances_are_gathered_by_output():
    assert tolerances({0: 0.1}, {0: 1, "out": 2}) == [("0", 0.1, 1), ("out", None, 2)]
    assert tolerances(0.1, None) == []


def test_a_predicate_gets_a_copy_of_the_baselines_result_and_then_the_rivals():
    predicate = Predicate(lambda baseline, result: baseline[0].sum() < result[0].sum())
    memory = numpy.ones(4)
    assert predicate.accepts((memory,))
    memory += 1
    assert predicate.accepts((memory,))
    assert predicate.accepts((memory,)) and not predicate.accepts((memory,))
