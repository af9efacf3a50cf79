import pickle
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
from tensorboard.compat.proto.tensor_pb2 import TensorProto

from graphlift.formats import protos, tensor_proto
from graphlift.formats.records import read_records


def test_tensorflows_example_parses_and_pickles(samples):
    example = protos.Example.FromString(list(read_records(samples / "plain.tfrecord"))[2])
    features = {
        "n": protos.Feature(int64_list=protos.Int64List(value=[1, -2])),
        "x": protos.Feature(float_list=protos.FloatList(value=[0.5])),
        "s": protos.Feature(bytes_list=protos.BytesList(value=[b"hi"])),
    }
    assert pickle.loads(pickle.dumps(example)) == protos.Example(features=protos.Features(feature=features))
    assert example.features.feature["x"].WhichOneof("kind") == "float_list"


def test_formats_import_neither_tensorflow_nor_jax():
    code = """
import sys
asked = []
class Spy:
    def find_spec(name, *rest):
        asked.append(name)
sys.meta_path.insert(0, Spy)
import graphlift.formats.checkpoint.bundle_writer, graphlift.formats.events
print(sorted({"tensorflow", "jax", "tensorboard"} & set(asked)))"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "['tensorboard']"


@pytest.mark.parametrize("shape", [(), (1,), (2, 3), (0, 2)])
@pytest.mark.parametrize("dtype", [*"efdFDbhilBHIL?", ml_dtypes.bfloat16])
def test_arrays_round_trip(dtype, shape):
    array = np.random.default_rng(0).integers(-99, 99, shape).astype(dtype).T
    result = tensor_proto.from_tensor_proto(tensor_proto.to_tensor_proto(array))
    np.testing.assert_array_equal(result, array, strict=True)
    assert result.flags.writeable


def test_strings_keep_trailing_nuls_and_byte_order_is_normalised():
    assert list(tensor_proto.to_tensor_proto([b"a\0", b""]).string_val) == [b"a\0", b""]
    assert list(tensor_proto.to_tensor_proto("é").string_val) == ["é".encode()]
    assert tensor_proto.to_tensor_proto(np.array([1, 2], ">i2")).tensor_content == b"\1\0\2\0"


def decode(shape, **fields):
    proto = TensorProto(tensor_shape=tensor_proto.to_shape_proto(shape), **fields)
    return tensor_proto.from_tensor_proto(proto).tolist()


def test_values_that_are_left_out_are_filled_in():
    assert decode([4], dtype="DT_INT8", int_val=[1, -2]) == [1, -2, -2, -2]
    assert decode([2], dtype="DT_HALF", half_val=[0x3E00]) == [1.5, 1.5]
    assert decode([2], dtype="DT_COMPLEX64", scomplex_val=[1, 2]) == [1 + 2j, 1 + 2j]
    assert decode([2], dtype="DT_FLOAT") == [0, 0]
    assert decode([2], dtype="DT_STRING") == [b"", b""]


@pytest.mark.parametrize(
    ("shape", "fields", "phrase"),
    [
        ([1], {"float_val": [1, 2]}, "needs 1"),
        ([2], {"tensor_content": bytes(4)}, "needs 2"),
        ([None], {}, "fully known"),
        ([2**40], {"float_val": [1]}, "limit"),
    ],
)
def test_malformed_tensors_are_refused(shape, fields, phrase):
    with pytest.raises(ValueError, match=phrase):
        decode(shape, dtype="DT_FLOAT", **fields)
