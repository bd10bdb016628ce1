"""`slim.tfexample_decoder`: from a serialised `Example` to named items, each made by a handler."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from graphc.graph import dtypes, structure
from graphc.graph.sparse import SparseTensor as Sparse
from graphc.tf import arrays, control, image, math, sparse, strings
from graphc.tf.contrib.slim.data_decoder import DataDecoder
from graphc.tf.input import parsing

Parsed = Mapping[str, Any]


def _dense(x: Any, default: Any = 0) -> Any:
    return sparse.to_dense(x, default) if isinstance(x, Sparse) else x


class ItemHandler:
    def __init__(self, keys: Any) -> None:
        self._keys = structure.as_list(keys)

    @property
    def keys(self) -> list[str]:
        return self._keys

    def tensors_to_item(self, keys_to_tensors: Parsed) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define tensors_to_item")


class ItemHandlerCallback(ItemHandler):
    def __init__(self, keys: Any, func: Callable[[Parsed], Any]) -> None:
        super().__init__(keys)
        self._func = func

    def tensors_to_item(self, keys_to_tensors: Parsed) -> Any:
        return self._func(keys_to_tensors)


class BoundingBox(ItemHandler):
    def __init__(self, keys: Sequence[str] | None = None, prefix: str = "") -> None:
        keys = ["ymin", "xmin", "ymax", "xmax"] if keys is None else keys
        if len(keys) != 4:
            raise ValueError(f"A BoundingBox takes 4 keys, not {len(keys)}")
        super().__init__([prefix + key for key in keys])

    def tensors_to_item(self, keys_to_tensors: Parsed) -> Any:
        sides = [keys_to_tensors[key] for key in self.keys]
        return arrays.stack([x.values if isinstance(x, Sparse) else x for x in sides], -1)


class Tensor(ItemHandler):
    def __init__(
        self, tensor_key: str, shape_keys: Any = None, shape: Any = None, default_value: Any = 0
    ) -> None:
        if shape_keys and shape is not None:
            raise ValueError("Give shape_keys or shape, not both.")
        super().__init__([tensor_key, *structure.as_list(shape_keys or [])])
        self._shape, self._default = shape, default_value

    def tensors_to_item(self, keys_to_tensors: Parsed) -> Any:
        x, *sizes = (keys_to_tensors[key] for key in self.keys)
        x = _dense(x, self._default)
        shape = (
            arrays.reshape(arrays.stack(list(map(_dense, sizes))), [-1]) if sizes else self._shape
        )
        return x if shape is None else arrays.reshape(x, shape)


class LookupTensor(Tensor):
    def __init__(
        self,
        tensor_key: str,
        table: Any,
        shape_keys: Any = None,
        shape: Any = None,
        default_value: Any = "",
    ) -> None:
        super().__init__(tensor_key, shape_keys, shape, default_value)
        self._table = table

    def tensors_to_item(self, keys_to_tensors: Parsed) -> Any:
        return self._table.lookup(super().tensors_to_item(keys_to_tensors))


class BackupHandler(ItemHandler):
    """Gives `backup`'s item where `handler`'s is empty."""

    def __init__(self, handler: ItemHandler, backup: ItemHandler) -> None:
        super().__init__(handler.keys + backup.keys)
        self._handler, self._backup = handler, backup

    def tensors_to_item(self, keys_to_tensors: Parsed) -> Any:
        item = self._handler.tensors_to_item(keys_to_tensors)
        is_empty = math.equal(arrays.size(item), 0)
        return control.cond(
            is_empty, lambda: self._backup.tensors_to_item(keys_to_tensors), lambda: item
        )


class Image(ItemHandler):
    """The format only tells raw pixels from a file, whose own bytes say what it is."""

    def __init__(
        self,
        image_key: str | None = None,
        format_key: str | None = None,
        shape: Any = None,
        channels: int = 3,
        dtype: Any = dtypes.uint8,
        repeated: bool = False,
        dct_method: str = "",
    ) -> None:
        super().__init__([image_key or "image/encoded", format_key or "image/format"])
        self._shape, self._channels, self._dtype, self._repeated = shape, channels, dtype, repeated
        self._dct_method = dct_method

    def _decode(self, contents: Any, kind: Any) -> Any:
        def from_file() -> Any:
            pixels = control.cond(
                image.is_jpeg(contents),
                lambda: image.decode_jpeg(
                    contents, self._channels or 0, dct_method=self._dct_method
                ),
                lambda: image.decode_image(contents, self._channels),
            )
            return math.cast(pixels, self._dtype)

        def from_pixels() -> Any:
            pixels = strings.decode_raw(contents, self._dtype)
            return arrays.reshape(pixels, [1, -1, self._channels or 1])

        is_raw = math.reduce_any(math.equal(kind, ["raw", "RAW"]))
        pixels = control.cond(is_raw, from_pixels, from_file)
        pixels.set_shape([None, None, self._channels or None])
        return pixels if self._shape is None else arrays.reshape(pixels, self._shape)

    def tensors_to_item(self, keys_to_tensors: Parsed) -> Any:
        contents, kind = (keys_to_tensors[key] for key in self.keys)
        if self._repeated:
            return control.map_fn(lambda x: self._decode(x, kind), contents, self._dtype)
        return self._decode(contents, kind)


class TFExampleDecoder(DataDecoder):
    def __init__(
        self, keys_to_features: Parsed, items_to_handlers: Mapping[str, ItemHandler]
    ) -> None:
        self._keys_to_features, self._items_to_handlers = keys_to_features, items_to_handlers

    def list_items(self) -> list[str]:
        return list(self._items_to_handlers)

    def decode(self, serialized_example: Any, items: Sequence[str] | None = None) -> list[Any]:
        parsed = parsing.parse_single_example(serialized_example, self._keys_to_features)
        handlers = [self._items_to_handlers[item] for item in items or self.list_items()]
        return [x.tensors_to_item({key: parsed[key] for key in x.keys}) for x in handlers]
