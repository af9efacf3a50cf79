"""Slim's decoder of Example records, and the handlers that make items of their features."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph import composites
from graphlift.frontend.ops.array.joining import concat, stack
from graphlift.frontend.ops.array.shaping import reshape, size
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.control.cond import cond
from graphlift.frontend.ops.control.functional import map_fn
from graphlift.frontend.ops.image import codecs
from graphlift.frontend.ops.math.elementwise import equal
from graphlift.frontend.ops.parsing.decoding import decode_raw
from graphlift.frontend.ops.parsing.examples import parse_single_example
from graphlift.frontend.ops.sparse.conversion import sparse_tensor_to_dense
from graphlift.frontend.ops.sparse.layout import sparse_reshape

Features = Mapping[str, Any]


def _values(feature: Any) -> Any:
    return feature.values if composites.is_sparse(feature) else feature


class ItemHandler:
    """Makes one item of the features named `keys`. A subclass defines `tensors_to_item`."""

    def __init__(self, keys: Any) -> None:
        self._keys = keys if isinstance(keys, list | tuple) else [keys]

    @property
    def keys(self) -> Sequence[str]:
        return self._keys

    def tensors_to_item(self, keys_to_tensors: Features) -> Any:
        """The item."""
        raise NotImplementedError(f"{type(self).__name__} does not define tensors_to_item")


class ItemHandlerCallback(ItemHandler):
    """Leaves the work to a function of the features."""

    def __init__(self, keys: Any, func: Callable[[Features], Any]) -> None:
        super().__init__(keys)
        self._func = func

    def tensors_to_item(self, keys_to_tensors: Features) -> Any:
        return self._func(keys_to_tensors)


class BoundingBox(ItemHandler):
    """Four features, one for each side, as a matrix with a row for each box."""

    def __init__(self, keys: Any = None, prefix: str = "") -> None:
        sides = ["ymin", "xmin", "ymax", "xmax"] if keys is None else keys
        if len(sides) != 4:
            raise ValueError(f"BoundingBox expects 4 keys but got {len(sides)}")
        super().__init__([prefix + side for side in sides])

    def tensors_to_item(self, keys_to_tensors: Features) -> Any:
        return stack([_values(keys_to_tensors[key]) for key in self.keys], 1)


class Tensor(ItemHandler):
    """A feature as a dense tensor, in a given shape or in one that other features give."""

    def __init__(
        self, tensor_key: str, shape_keys: Any = None, shape: Any = None, default_value: Any = 0
    ) -> None:
        if shape_keys and shape is not None:
            raise ValueError("Cannot specify both shape_keys and shape parameters.")
        super().__init__([tensor_key, *([shape_keys] if isinstance(shape_keys, str) else shape_keys or ())])
        self._shape, self._default_value = shape, default_value

    def tensors_to_item(self, keys_to_tensors: Features) -> Any:
        item, *sizes = (keys_to_tensors[key] for key in self.keys)
        shape = concat([reshape(_values(x), [-1]) for x in sizes], 0) if sizes else self._shape
        if not composites.is_sparse(item):
            return item if shape is None else reshape(item, shape)
        item = item if shape is None else sparse_reshape(item, cast(shape, dtypes.int64))
        return sparse_tensor_to_dense(item, self._default_value)


class LookupTensor(Tensor):
    """A `Tensor`, looked up in `table`."""

    def __init__(
        self, tensor_key: str, table: Any, shape_keys: Any = None, shape: Any = None, default_value: Any = ""
    ) -> None:
        super().__init__(tensor_key, shape_keys, shape, default_value)
        self._table = table

    def tensors_to_item(self, keys_to_tensors: Features) -> Any:
        return self._table.lookup(super().tensors_to_item(keys_to_tensors))


class BackupHandler(ItemHandler):
    """The item of `handler`, or that of `backup` if the first is empty."""

    def __init__(self, handler: ItemHandler, backup: ItemHandler) -> None:
        super().__init__([*handler.keys, *backup.keys])
        self._handler, self._backup = handler, backup

    def tensors_to_item(self, keys_to_tensors: Features) -> Any:
        item = self._handler.tensors_to_item(keys_to_tensors)
        return cond(equal(size(item), 0), lambda: self._backup.tensors_to_item(keys_to_tensors), lambda: item)


class Image(ItemHandler):
    """An encoded image, or raw pixels if the format is "raw". With `repeated`, several of one size."""

    def __init__(
        self,
        image_key: str | None = None,
        format_key: str | None = None,
        shape: Any = None,
        channels: int | None = 3,
        dtype: Any = dtypes.uint8,
        repeated: bool = False,
        dct_method: str = "",
    ) -> None:
        super().__init__([image_key or "image/encoded", format_key or "image/format"])
        self._shape, self._channels, self._dtype = shape, channels, dtype
        self._repeated, self._dct_method = repeated, dct_method

    def _decoded(self, data: Any, kind: Any) -> Any:
        def encoded() -> Any:
            image = cond(
                codecs.is_jpeg(data),
                lambda: codecs.decode_jpeg(data, self._channels or 0, dct_method=self._dct_method),
                lambda: codecs.decode_image(data, self._channels),
            )
            return cast(image, self._dtype)

        image = cond(equal(kind, "raw") | equal(kind, "RAW"), lambda: decode_raw(data, self._dtype), encoded)
        if self._shape is not None:
            return reshape(image, self._shape)
        image.set_shape([None, None, self._channels])
        return image

    def tensors_to_item(self, keys_to_tensors: Features) -> Any:
        data, kind = (keys_to_tensors[key] for key in self.keys)
        if self._repeated:
            return map_fn(lambda one: self._decoded(one, kind), data, self._dtype)
        return self._decoded(data, kind)


class TFExampleDecoder:
    """Parses a record into features, and has a handler make each item of them."""

    def __init__(self, keys_to_features: Features, items_to_handlers: Mapping[str, ItemHandler]) -> None:
        self._keys_to_features, self._items_to_handlers = keys_to_features, items_to_handlers

    def list_items(self) -> list[str]:
        """The names of the items."""
        return list(self._items_to_handlers)

    def decode(self, serialized_example: Any, items: Sequence[str] | None = None) -> list[Any]:
        """These items of one record; by default all."""
        features = parse_single_example(serialized_example, self._keys_to_features)
        handlers = [self._items_to_handlers[item] for item in items or self.list_items()]
        return [handler.tensors_to_item({key: features[key] for key in handler.keys}) for handler in handlers]
