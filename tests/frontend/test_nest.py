"""Nested structures: order, rebuilding, comparison and shallow trees."""

import collections
import types

import pytest

from graphlift.frontend import nest
from graphlift.frontend.data import nest as data_nest

Pair = collections.namedtuple("Pair", "a b")


class Record:
    __attrs_attrs__ = [types.SimpleNamespace(name=name) for name in "yx"]

    def __init__(self, y, x):
        self.y, self.x = y, x


class Composite:
    def __init__(self, parts):
        self.parts = parts

    def _components(self):
        return self.parts

    def _with_components(self, parts):
        return Composite(parts)


def test_mappings_flatten_by_sorted_key_and_keep_their_own_order():
    structure = [collections.OrderedDict(b=1, a=Pair(2, "xy")), Record(3, None), {4}]
    assert nest.flatten(structure) == [2, "xy", 1, 3, None, {4}]
    mapping, record, leaf = nest.pack_sequence_as(structure, list(range(6)))
    assert list(mapping.items()) == [("b", 2), ("a", Pair(0, 1))]
    assert (record.y, record.x, leaf) == (3, 4, 5)


def test_containers_that_cannot_be_built_from_a_list_are_rebuilt():
    assert nest.map_structure(str, (range(2), {1: 2}.values())) == (["0", "1"], ["2"])
    assert nest.map_structure(str, collections.defaultdict(list, a=1))["new"] == []


def test_composites_expand_only_on_request():
    value = Composite([1, 2])
    assert nest.flatten([value]) == [value]
    assert nest.map_structure(str, [value], expand_composites=True)[0].parts == ["1", "2"]
    assert list(nest.yield_flat_paths(value, True)) == [("Composite", 0), ("Composite", 1)]


@pytest.mark.parametrize(
    ("call", "error", "phrase"),
    [
        (lambda: nest.assert_same_structure([1], (1,)), TypeError, "same sequence type"),
        (lambda: nest.assert_same_structure(Pair(1, 2), (1, 2)), TypeError, "same sequence type"),
        (lambda: nest.assert_same_structure([[1]], [1]), ValueError, "is a sequence, while"),
        (lambda: nest.assert_same_structure([1], [1, 2]), ValueError, "same number of elements"),
        (lambda: nest.assert_same_structure({"a": 1}, {"b": 1}), ValueError, "same set of keys"),
        (lambda: nest.pack_sequence_as([1, 2], [1]), ValueError, "Structure had 2 elements"),
        (lambda: nest.pack_sequence_as([1], "a"), TypeError, "must be a sequence"),
        (lambda: nest.assert_shallow_structure([1], 1), TypeError, "must also be a sequence"),
        (lambda: nest.assert_shallow_structure([1], [1, 2]), ValueError, "same sequence length"),
        (lambda: nest.assert_shallow_structure({"a": 1}, {"b": 1}), ValueError, "not a subset"),
        (lambda: nest.flatten_dict_items({(1, 2): (3, 4), 1: 2}), ValueError, "not unique"),
        (lambda: nest.map_structure(str, 1, typo=1), ValueError, "typo"),
    ],
)
def test_mismatches_raise_tensorflows_errors(call, error, phrase):
    with pytest.raises(error, match=phrase):
        call()


def test_shallow_trees_stop_early():
    assert nest.flatten_up_to({"a": 0, "b": [0]}, {"b": [[1]], "a": (2, 3)}) == [(2, 3), [1]]
    assert nest.flatten_up_to([0], [[3], 4], check_subtrees_length=False) == [[3]]
    assert nest.map_structure_up_to(Pair(0, 0), len, Pair([1, 2], [3])) == Pair(2, 1)
    shallow = nest.get_traverse_shallow_structure(lambda s: not isinstance(s, tuple), [1, (2, 3), [4]])
    assert shallow == [True, False, [True]]


def test_paths_name_keys_fields_and_positions():
    assert nest.map_structure_with_paths(lambda path, _: path, {"k": Pair(1, [2])}) == {
        "k": Pair("k/a", ["k/b/0"])
    }


def test_a_list_is_one_component_of_a_dataset_element():
    sparse = collections.namedtuple("SparseTensorValue", "indices values dense_shape")(1, 2, 3)
    element = ([1, 2], {"a": sparse})
    assert data_nest.flatten(element) == [[1, 2], sparse]
    assert data_nest.map_structure(len, element) == (2, {"a": 3})
