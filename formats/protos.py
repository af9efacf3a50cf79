"""The protocol buffer messages that TensorFlow's files use and `tensorboard.compat.proto` lacks.

They have TensorFlow's field names and numbers, so the binary and text forms are the same. They are built from
descriptors, which ties them to no version of protobuf, and live in a package of their own, which lets a real
TensorFlow register its messages in the same process.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from tensorboard.compat.proto import (
    cluster_pb2,
    config_pb2,
    meta_graph_pb2,
    tensor_pb2,
    tensor_shape_pb2,
    types_pb2,
    versions_pb2,
)

# A field is "[LABEL] TYPE NAME NUMBER". The label is `repeated`, `map` (with string keys) or a oneof's name.
_MESSAGES = {
    "BytesList": ["repeated bytes value 1"],
    "FloatList": ["repeated float value 1"],
    "Int64List": ["repeated int64 value 1"],
    "Feature": ["kind BytesList bytes_list 1", "kind FloatList float_list 2", "kind Int64List int64_list 3"],
    "Features": ["map Feature feature 1"],
    "FeatureList": ["repeated Feature feature 1"],
    "FeatureLists": ["map FeatureList feature_list 1"],
    "Example": ["Features features 1"],
    "SequenceExample": ["Features context 1", "FeatureLists feature_lists 2"],
    "Extent": ["int64 start 1", "has_length int64 length 2"],
    "TensorSliceProto": ["repeated Extent extent 1"],
    "BundleHeaderProto": ["int32 num_shards 1", "int32 endianness 2", "tensorboard.VersionDef version 3"],
    "BundleEntryProto": [
        "tensorboard.DataType dtype 1",
        "tensorboard.TensorShapeProto shape 2",
        "int32 shard_id 3",
        "int64 offset 4",
        "int64 size 5",
        "fixed32 crc32c 6",
        "repeated TensorSliceProto slices 7",
    ],
    "SavedSliceMeta": [
        "string name 1",
        "tensorboard.TensorShapeProto shape 2",
        "tensorboard.DataType type 3",
        "repeated TensorSliceProto slice 4",
    ],
    "SavedTensorSliceMeta": ["repeated SavedSliceMeta tensor 1", "tensorboard.VersionDef versions 2"],
    "SavedSlice": ["string name 1", "TensorSliceProto slice 2", "tensorboard.TensorProto data 3"],
    "SavedTensorSlices": ["SavedTensorSliceMeta meta 1", "SavedSlice data 2"],
    "CheckpointState": [
        "string model_checkpoint_path 1",
        "repeated string all_model_checkpoint_paths 2",
        "repeated double all_model_checkpoint_timestamps 3",
        "double last_preserved_timestamp 4",
    ],
    "QueueRunnerDef": [
        "string queue_name 1",
        "repeated string enqueue_op_name 2",
        "string close_op_name 3",
        "string cancel_op_name 4",
        "repeated int32 queue_closed_exception_types 5",
    ],
    "SavedModel": ["int64 saved_model_schema_version 1", "repeated tensorboard.MetaGraphDef meta_graphs 2"],
    "ServerDef": [
        "tensorboard.ClusterDef cluster 1",
        "string job_name 2",
        "int32 task_index 3",
        "tensorboard.ConfigProto default_session_config 4",
        "string protocol 5",
    ],
}
_IMPORTS = (cluster_pb2, config_pb2, meta_graph_pb2, tensor_pb2, tensor_shape_pb2, types_pb2, versions_pb2)
_Field = descriptor_pb2.FieldDescriptorProto


def _add_field(message: descriptor_pb2.DescriptorProto, line: str) -> None:
    label, kind, name, number = ["", *line.split()][-4:]
    if label == "map":
        entry = message.nested_type.add(name=name.title().replace("_", "") + "Entry")
        entry.options.map_entry = True
        _add_field(entry, "string key 1")
        _add_field(entry, f"{kind} value 2")
        label, kind = "repeated", entry.name
    field = message.field.add(name=name, number=int(number), label=_Field.LABEL_OPTIONAL)
    if kind.islower():
        field.type = _Field.Type.Value(f"TYPE_{kind.upper()}")
    else:
        field.type = _Field.TYPE_ENUM if kind == "tensorboard.DataType" else _Field.TYPE_MESSAGE
        field.type_name = kind
    if label == "repeated":
        field.label = _Field.LABEL_REPEATED
    elif label:
        if not message.oneof_decl:
            message.oneof_decl.add(name=label)
        field.oneof_index = 0


def _register() -> Any:
    file = descriptor_pb2.FileDescriptorProto(
        name="graphlift/formats.proto",
        package="graphlift",
        syntax="proto3",
        dependency=[module.DESCRIPTOR.name for module in _IMPORTS],
    )
    for name, lines in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for line in lines:
            _add_field(message, line)
    return descriptor_pool.Default().AddSerializedFile(file.SerializeToString())


_FILE = _register()


def _message(name: str) -> Any:
    cls = message_factory.GetMessageClass(_FILE.message_types_by_name[name])
    cls.__module__ = __name__  # where pickle looks for it
    return cls


BytesList = _message("BytesList")
FloatList = _message("FloatList")
Int64List = _message("Int64List")
Feature = _message("Feature")
Features = _message("Features")
FeatureList = _message("FeatureList")
FeatureLists = _message("FeatureLists")
Example = _message("Example")
SequenceExample = _message("SequenceExample")
TensorSliceProto = _message("TensorSliceProto")
BundleHeaderProto = _message("BundleHeaderProto")
BundleEntryProto = _message("BundleEntryProto")
SavedTensorSlices = _message("SavedTensorSlices")
CheckpointState = _message("CheckpointState")
QueueRunnerDef = _message("QueueRunnerDef")
SavedModel = _message("SavedModel")
ServerDef = _message("ServerDef")
