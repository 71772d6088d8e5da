"""Converts Arrow arrays to JSON values, and class indices to the names in Hugging Face's schema metadata."""

import json
import re
from decimal import Decimal
from itertools import accumulate, pairwise
from typing import Any

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from corpus.formats.cells import convert_to_text
from corpus.formats.labels import ClassName
from corpus.formats.validation import RowError, make_nesting_error
from rubricator.core.translation import gettext as _

HUGGING_FACE_KEY = b"huggingface"
HIDDEN_CLASS_INDEX = -1  # Hugging Face's placeholder for an unlabelled row
MAX_HEX_BYTES = 64  # a SHA-512 digest; of a longer binary value only the size is kept

_LIST_FEATURE_TYPES = ("Sequence", "List", "LargeList")
_ZERO_FRACTION = re.compile(r"\.0+(?!\d)")


def read_features(schema: pa.Schema) -> dict[str, Any]:
    """Return Hugging Face's feature of each column, or {} if the schema has none."""
    try:
        metadata = json.loads((schema.metadata or {}).get(HUGGING_FACE_KEY, "{}"))
        return dict(metadata.get("info", metadata).get("features") or {})
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise RowError(_("its Hugging Face metadata is damaged, so the class names are unknown")) from error


def get_class_names(feature: Any) -> list[Any] | None:
    """Return the names of a `ClassLabel` or of a list of them, otherwise None."""
    feature = _unwrap_list_feature(feature)
    names = feature.get("names") if feature.get("_type") == "ClassLabel" else None
    return names if isinstance(names, list) else None


def _unwrap_list_feature(feature: Any) -> dict[str, Any]:
    """Return the feature of a list's items. `datasets` before 4.0 spells a list as `Sequence` or as `[feature]`."""
    if isinstance(feature, list) and feature:
        return _unwrap_list_feature(feature[0])
    if isinstance(feature, dict) and feature.get("_type") in _LIST_FEATURE_TYPES:
        return _unwrap_list_feature(feature.get("feature"))
    return feature if isinstance(feature, dict) else {}


class InvalidClassIndexError(Exception):
    def __init__(self, index: float, class_count: int) -> None:
        self.index, self.class_count = index, class_count


def convert_array(array: pa.Array, feature: Any = None) -> list[Any]:
    """Return a JSON value for each element. Raises `InvalidClassIndexError` or `RowError`."""
    data_type, types = array.type, pa.types
    if isinstance(data_type, pa.JsonType):
        return [None if text is None else _parse_json(text) for text in array.storage.to_pylist()]
    if isinstance(data_type, pa.UuidType):
        return [value and str(value) for value in array.to_pylist()]
    if isinstance(data_type, pa.BaseExtensionType):
        return convert_array(array.storage, feature)
    if types.is_dictionary(data_type):
        return convert_array(array.dictionary_decode(), feature)
    if types.is_struct(data_type):
        return _convert_structs(array, _unwrap_list_feature(feature))
    if types.is_map(data_type):
        return _convert_maps(array)
    if types.is_nested(data_type):
        return _convert_lists(array, feature)
    if (names := get_class_names(feature)) and (types.is_integer(data_type) or types.is_floating(data_type)):
        return [_get_class_name(index, names) for index in array.to_pylist()]
    return _convert_scalars(array)


def _convert_scalars(array: pa.Array) -> list[Any]:
    data_type, types = array.type, pa.types
    if types.is_duration(data_type):
        unit = data_type.unit
        return [None if count is None else f"{count} {unit}" for count in array.cast(pa.int64()).to_pylist()]
    if types.is_temporal(data_type):  # formatted by Arrow, since `datetime` has no nanoseconds and ends at year 9999
        return [text and _ZERO_FRACTION.sub("", text) for text in array.cast(pa.string()).to_pylist()]
    if types.is_floating(data_type):
        if not types.is_float64(data_type):  # so that the float32 0.1 is not 0.10000000149011612
            array = array.cast(pa.float32()).cast(pa.string()).cast(pa.float64())
        return [value if value == value else None for value in array.to_pylist()]
    if types.is_decimal(data_type):
        return [None if value is None else _convert_decimal(value) for value in array.to_pylist()]
    if types.is_fixed_size_binary(data_type):
        return [None if value is None else _summarize_bytes(value) for value in array.to_pylist()]
    if types.is_binary(data_type) or types.is_large_binary(data_type) or types.is_binary_view(data_type):
        return [None if value is None else _convert_bytes(value) for value in array.to_pylist()]
    return array.to_pylist()


def _convert_structs(array: pa.StructArray, features: dict[str, Any]) -> list[Any]:
    children = {
        field.name: convert_array(child, features.get(field.name))
        for field, child in zip(array.type, array.flatten(), strict=True)
    }
    return [
        {name: values[index] for name, values in children.items()} if is_valid else None
        for index, is_valid in enumerate(array.is_valid().to_pylist())
    ]


def _convert_maps(array: pa.MapArray) -> list[Any]:
    entry_lists = _convert_lists(array.cast(pa.list_(array.type.field(0))), None)
    return [
        None if entries is None else {convert_to_text(key): value for key, value in map(dict.values, entries)}
        for entries in entry_lists
    ]


def _convert_lists(array: pa.Array, feature: Any) -> list[Any]:
    items, lengths = convert_array(array.flatten(), feature), pc.list_value_length(array).to_pylist()
    bounds = pairwise(accumulate((length or 0 for length in lengths), initial=0))
    lists = [None if length is None else items[start:end] for length, (start, end) in zip(lengths, bounds, strict=True)]
    if not get_class_names(feature):
        return lists
    # A list of hidden classes is unlabelled, whereas an empty list is "no topic".
    return [names and ([name for name in names if name is not None] or None) for names in lists]


def _get_class_name(index: float | None, names: list[Any]) -> ClassName | None:
    if index is None or index != index or index == HIDDEN_CLASS_INDEX:
        return None
    if not 0 <= index < len(names) or index % 1:
        raise InvalidClassIndexError(index, len(names))
    return ClassName(convert_to_text(names[int(index)]))


def _parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text
    except RecursionError as error:
        raise make_nesting_error() from error


def _convert_decimal(value: Decimal) -> int | float | str:
    """Return text if a float would lose digits."""
    if value == int(value):
        return int(value)
    return float(value) if Decimal(repr(float(value))) == value else str(value)


def _convert_bytes(value: bytes) -> str | dict[str, int]:
    """Hive and Impala store text as binary, with no UTF-8 annotation."""
    try:
        return _summarize_bytes(value) if b"\0" in value else value.decode()
    except UnicodeDecodeError:
        return _summarize_bytes(value)


def _summarize_bytes(value: bytes) -> str | dict[str, int]:
    return value.hex() if len(value) <= MAX_HEX_BYTES else {"byte_count": len(value)}
