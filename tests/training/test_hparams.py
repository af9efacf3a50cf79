"""HParams keeps each value's declared type."""

import pytest

import graphlift.v1 as tf


@pytest.fixture
def hparams():
    return tf.contrib.training.HParams(rate=0.1, layers=2, sizes=[1], cell="gru", tied=True, free=None)


@pytest.mark.parametrize(
    ("text", "changed"),
    [
        ("rate=1, layers = 3,", {"rate": 1.0, "layers": 3}),
        ("sizes=[1 2, 3],cell=a=b c", {"sizes": [1, 2, 3], "cell": "a=b c"}),
        ("tied=false,cell=,sizes=[]", {"tied": False, "cell": "", "sizes": []}),
        ("tied=0\n", {"tied": False}),
        ("", {}),
    ],
)
def test_text_is_parsed_by_the_declared_type(hparams, text, changed):
    want = hparams.values() | changed
    assert repr(hparams.parse(text).values()) == repr(want)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("depth=3", "Unknown hyperparameter"),
        ("layers=2.5", "Could not parse hparam 'layers'"),
        ("tied=TRUE", "Could not parse hparam 'tied'"),
        ("layers=1,layers=2", "Multiple assignments"),
        ("rate=1,sizes=3", "Must pass a list"),
        ("layers=[3]", "Must not pass a list"),
        ("layers", "Malformed"),
    ],
)
def test_refused_text_changes_nothing(hparams, text, message):
    before = hparams.values()
    with pytest.raises(ValueError, match=message):
        hparams.parse(text)
    assert hparams.values() == before


@pytest.mark.parametrize("pair", [("layers", 2.0), ("layers", True), ("rate", "1"), ("cell", 1), ("tied", 1)])
def test_values_of_another_type_are_refused(hparams, pair):
    for method in (hparams.set_hparam, hparams.get):
        with pytest.raises(ValueError, match="Could not cast"):
            method(*pair)


def test_names_are_added_and_removed(hparams):
    hparams.add_hparam("depth", 3)
    hparams.del_hparam("rate")
    assert (hparams.depth, "depth" in hparams, "rate" in hparams) == (3, True, False)
    assert hparams.get("rate", 7) == 7
    with pytest.raises(ValueError, match="reserved"):
        hparams.add_hparam("values", 1)
    with pytest.raises(KeyError):
        hparams.set_hparam("rate", 1.0)


def test_json_round_trips(hparams):
    saved = hparams.to_json()
    hparams.override_from_dict({"sizes": [4, 5], "free": "x"})
    assert str(hparams.parse_json(saved)) == "rate=0.1,layers=2,sizes=[1],cell=gru,tied=True,free=None"


def test_indexed_assignments_give_a_dict():
    assert tf.contrib.training.parse_values("a[1]=2,z=3,a[0]=4", {"a": int}, True) == {"a": {1: 2, 0: 4}}
