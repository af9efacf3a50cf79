"""What counts as a difference between two records of a run."""

import numpy as np
import pytest

from graphlift.training.comparing.probe.records import Record
from graphlift.training.comparing.report import describe, make_report


@pytest.fixture
def report(tmp_path):
    """Each keyword is a group, with the pairs of values that the two sides have in it."""

    def make(hidden=(), **groups):
        for side in (0, 1):
            (tmp_path / str(side)).mkdir(exist_ok=True)
            (tmp_path / str(side) / "index.json").unlink(missing_ok=True)
            record = Record(str(tmp_path / str(side)))
            record.facts = {"number": 1, "file": "a.py", "line": 1, "version": "1.15", "hidden draws": hidden}
            for group, pairs in groups.items():
                for i, pair in enumerate(pairs):
                    record.add(group, str(i), pair[side], name=f"{group}_{i}", file_name="a.py", line=i + 1)
            record.close()
        return make_report(Record(str(tmp_path / "0")), Record(str(tmp_path / "1")), 1e-4)

    return make


@pytest.mark.parametrize(
    ("ours", "theirs", "agrees"),
    [
        ([100.0, 0.001], [100.0, 0.002], True),
        ([100.0, 0.0], [100.0, 0.1], False),
        ([np.nan, np.inf], [np.nan, np.inf], True),
        ([np.nan, 1.0], [1.0, 1.0], False),
        (np.inf, -np.inf, False),
        (100_000, 100_001, False),
        ([1.0], [[1.0]], False),
        (np.float32(1), np.float64(1), False),
        ([b"\xff\0"], [b"\xff\0"], True),
        ([b"a\0"], [b"a"], False),
    ],
)
def test_a_gap_is_measured_against_the_largest_entry(report, ours, theirs, agrees):
    outcome = report(fetch=[(ours, theirs)])
    assert outcome["agrees"] is agrees
    assert ("The results agree" in "\n".join(describe(outcome))) is agrees


def test_a_variable_is_judged_by_its_change(report):
    assert not report(before=[(50.0, 50.0)], after=[(50.001, 50.002)])["agrees"]
    assert report(before=[(50.0, 50.0)], after=[(51.0, 51.00001)])["agrees"]


def test_a_gradient_that_is_all_rounding_agrees(report):
    assert report(gradient=[(30.0, 30.0), (1e-6, -1e-6)])["agrees"]
    assert not report(gradient=[(3e-6, 3e-6), (1e-6, -1e-6)])["agrees"]


def test_draws_that_could_not_be_shared_leave_no_answer(report):
    with pytest.raises(RuntimeError, match="while/Multinomial draws"):
        report(hidden=["while/Multinomial"], fetch=[(1, 2)])
