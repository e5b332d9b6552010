"""Typing a column: once, from all its distinct values, whichever format it came in."""

import json
import re
import unicodedata
import weakref
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from agent.data.arrays import Column
from agent.data.limits import MAX_CELL_CHARACTERS
from agent.data.names import is_category_name, is_id_name, named, words_of
from agent.data.numbers import NumberReader, parse_number
from agent.data.options import DataOptions
from agent.data.reading import Kind
from agent.errors import UserError
from certifier.pools import Ints, Mask
from certifier.reasons import Reason

MISSING = {"", "NULL", "null", "\\N", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT"}
"""What exporters write for no value."""
NO_ID = MISSING | {"None", "-"}
SPACES = " \t\r\n\xa0\0\u200b\ufeff"
NO_NUMBER = {"-", "--", "–", "—", "?", ".", "none", "null", "na", "n/a", "n.a.", "nan", "unknown", "inf"}
NO_NUMBER |= {"-inf", "infinity", "-infinity", "#value!", "#div/0!", "#ref!", "#num!", "#name?"}
LONG_COLUMN = 10_000
PLAIN_NUMBER = r"^-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE]-[0-9]{1,2})?$"
LIST_JOINER = "\x1f"
CODE = re.compile(r"0[0-9]+|[0-9]{16,}")
WHOLE_FLOAT = re.compile(r"(-?[0-9]+)[.,]0{1,2}|(-?[0-9]+)\.0{4,}")
ROUNDED = re.compile(r"[0-9](?:[.,][0-9]+)?[eE]\+[0-9]+")
NO_ENTRY = ("None", "null", "NULL", "nan")
BRACKETS = {"[]", "{}"}
ENTRY = re.compile(r"""(?:")((?:[^"\\]|\\.)*+)"|'((?:[^'\\]|\\.)*+)'|([^,\s][^,]*+)""")
RECORD = re.compile(r"""\[?\s*+\{\s*+["'][^"']*+["']\s*+:""")
INTEGERS = re.compile(r"[0-9]++(?:(?:[,;] ?| )[0-9]++)*+")
SPACED_NUMBERS = re.compile(r"[-\d.\s]++")

_id_columns: dict[int, Column] = {}


def is_list_type(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def has_plain_values(kind: pa.DataType) -> bool:
    """Whether cells are values or lists of values, as opposed to bytes, maps or lists of records."""
    kind = kind.value_type if is_list_type(kind) else kind
    binary = pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_fixed_size_binary(kind)
    odd = binary or pa.types.is_interval(kind) or isinstance(kind, pa.BaseExtensionType)
    return not (odd or pa.types.is_nested(kind))


def _without_gaps(lists: pa.ChunkedArray) -> pa.ListArray:
    """As lists of text with no null in them, since one null would make a whole cell missing."""
    texts = lists.cast(pa.list_(pa.string())).combine_chunks()
    return pa.ListArray.from_arrays(texts.offsets, texts.values.fill_null(""))


def distinct_texts(name: str, array: pa.ChunkedArray) -> tuple[list[str], NDArray[np.int32]]:
    """The column's values as trimmed text, and each row's position among them. Missing is `""`."""
    if not has_plain_values(array.type):
        raise UserError(f"Column {name!r} holds {array.type}. Convert it to text or numbers.")
    if is_list_type(array.type):
        array = pa.chunked_array([pc.binary_join(_without_gaps(array), LIST_JOINER)])
    if array.null_count == len(array):
        return [""], np.zeros(len(array), np.int32)
    encoded = pc.dictionary_encode(array, null_encoding="encode")
    values = encoded.chunks[-1].dictionary
    codes = np.concatenate([chunk.indices.to_numpy() for chunk in encoded.chunks])
    texts = values.cast(pa.string()).fill_null("")
    if pc.max(pc.utf8_length(texts)).as_py() > MAX_CELL_CHARACTERS:
        raise UserError(
            f"Column {name!r} has a cell over the limit of {MAX_CELL_CHARACTERS:,} characters. "
            "Shorten it or remove the column; or look for a quote that is never closed."
        )
    if pa.types.is_floating(values.type):  # Arrow writes 1e+10 where every digit is known
        exact = 2 ** (24 if values.type == pa.float32() else 53)
        whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), float(exact)))
        texts = pc.if_else(whole, values.cast(pa.int64(), safe=False).cast(pa.string()), texts).fill_null("")
    texts = pc.utf8_trim(pc.replace_substring(texts, "\xa0", " "), "\0\u200b\ufeff")
    return [unicodedata.normalize("NFC", text.strip()) for text in texts.to_pylist()], codes


def coded(kind: Kind, cells: list[Any], codes: Ints) -> Column:
    """The column whose row `i` holds `cells[codes[i]]`. Cells may repeat, and may be None."""
    values = [None, *sorted({cell for cell in cells if cell is not None})]
    position = {value: i for i, value in enumerate(values)}
    return Column(kind, values, np.array([position[cell] for cell in cells], np.int32)[codes])


def compact(column: Column) -> Column:
    """The same column with only the values that its rows hold."""
    used = np.zeros(len(column.values), bool)
    used[0] = used[column.codes] = True
    values = [column.values[i] for i in np.flatnonzero(used).tolist()]
    return Column(column.kind, values, (np.cumsum(used, dtype=np.int32) - 1)[column.codes])


def _label(text: str) -> str:
    """`17850.0` is the id 17850 after a trip through a float column."""
    match = WHOLE_FLOAT.fullmatch(text) if text.endswith("0") else None
    return match[1] or match[2] if match else text


def id_column(name: str, array: pa.ChunkedArray) -> Column:
    """Several steps of reading ask for one column, so the answer is kept while it lives."""
    if id(array) not in _id_columns:
        _id_columns[id(array)] = _id_column(name, array)
        weakref.finalize(array, _id_columns.pop, id(array), None)
    return _id_columns[id(array)]


def _id_column(name: str, array: pa.ChunkedArray) -> Column:
    if pa.types.is_integer(array.type) and array.null_count < len(array):  # No such id needs mending.
        encoded = array.combine_chunks().dictionary_encode()
        labels = encoded.dictionary.cast(pa.string())
        order = pc.sort_indices(labels).to_numpy()
        place = np.zeros(len(order) + 1, np.int32)
        place[order] = np.arange(1, len(order) + 1)
        codes = place[encoded.indices.fill_null(len(order)).to_numpy()]
        return Column("text", [None, *labels.take(order).to_pylist()], codes)
    texts, codes = distinct_texts(name, array)
    if rounded := [text for text in texts if "+" in text and ROUNDED.fullmatch(text)]:
        raise UserError(
            f"Column {name!r} holds ids such as {min(rounded)!r}, which have lost digits by being stored "
            "as floating-point numbers. Export the column again as text."
        )
    if is_list_type(array.type) and any(LIST_JOINER in text for text in texts):
        raise UserError(
            f"Column {name!r} holds lists, where each row needs one id. Give each id its own row."
        )
    return coded("text", [None if text in NO_ID else _label(text) for text in texts], codes)


def blank_ids(array: pa.ChunkedArray) -> Mask:
    """The rows that have no id, found without listing the ids."""
    blank = array.is_null(nan_is_null=True)
    if array.type == pa.string():
        blank = pc.or_(blank, pc.is_in(pc.utf8_trim(array, SPACES), pa.array(NO_ID)))
    found: Mask = blank.to_numpy()
    return found


def check_single_ids(name: str, ids: Column) -> None:
    """Refuse records among the ids, unless each is wrapped alike, as in `{"$oid": "65a1"}`."""
    starts = [found[0] for text in ids.values[1:] if text[0] in "[{" and (found := RECORD.match(text))]
    if starts and (len(starts) < len(ids.values) - 1 or len(set(starts)) > 1 or starts[0][0] == "["):
        raise UserError(
            f"Column {name!r} holds records where each row needs one id. Give each id its own row, "
            "or write a basket as a JSON list."
        )


def typed_column(name: str, array: pa.ChunkedArray, reader: NumberReader, options: DataOptions) -> Column:
    if pa.types.is_floating(array.type) or pa.types.is_decimal(array.type):
        reader = NumberReader("point")
    if not (is_id_name(name) or is_category_name(name) or named(name, options.categories)) and (
        plain := _plain_numbers(array, reader)
    ):
        return plain
    texts, codes = distinct_texts(name, array)
    present = [text for text in texts if text not in MISSING]
    if "NA" in texts and present and all(re.fullmatch("[A-Z]{2,5}", text) for text in present):
        present.append("NA")  # among region codes it is Namibia or North America
    labels, quantity = (bool(named(name, chosen)) for chosen in (options.categories, options.numbers))
    kind: Kind = "text"
    meaning: dict[str, Any]
    is_list = is_list_type(array.type)
    if (not labels or is_list) and (lists := lists_in(name, present, is_list)):
        kind = "tags"
        meaning = {t: tuple(dict.fromkeys(cell)) or None for t, cell in zip(present, lists, strict=True)}
    elif all(text.lower() in ("true", "false") for text in present):
        meaning = {text: text.lower() for text in present}
    else:
        digits = [text for text in present if text.lower() not in NO_NUMBER]
        is_code = is_id_name(name) or any(CODE.fullmatch(text) for text in digits)
        whole = (_label(text).removeprefix("-").isdecimal() for text in digits)
        is_code |= is_category_name(name) and all(whole)
        if digits and (quantity or not (is_code or labels)) and (numbers := reader.parse(name, digits)):
            kind, meaning = "number", dict(zip(digits, numbers, strict=True))
        else:
            meaning = {text: _label(text) if is_code else text for text in present}
    return coded(kind, [meaning.get(text) for text in texts], codes)


def _plain_numbers(array: pa.ChunkedArray, reader: NumberReader) -> Column | None:
    """The same result, many times sooner, for a long column of numbers that can be read in one way only."""
    if len(array) < LONG_COLUMN or array.null_count == len(array):
        return None
    if pa.types.is_string(array.type):
        if not pc.all(pc.match_substring_regex(array, PLAIN_NUMBER)).as_py():
            return None
        dotted = array.filter(pc.match_substring(array, "."))
        if len(dotted) and pc.all(pc.match_substring_regex(dotted, r"\.[0-9]{3}$")).as_py():
            return None  # The points may part thousands.
        reader.proven.update(["point"] if len(dotted) else [])
    elif not (pa.types.is_float64(array.type) or pa.types.is_integer(array.type)):
        return None
    numbers = array.cast(pa.float64(), safe=False).to_numpy()
    exact = np.isfinite(numbers).any() and not (np.abs(numbers) >= 1e15).any()
    return number_column(numbers) if exact else None


def number_column(numbers: NDArray[Any]) -> Column:
    """What is not finite is missing."""
    present, codes = np.isfinite(numbers), np.zeros(len(numbers), np.int32)
    encoded = pa.array(numbers[present].astype(np.float64) + 0.0).dictionary_encode()
    values, places = np.unique(encoded.dictionary.to_numpy(), return_inverse=True)
    codes[present] = (places + 1)[encoded.indices.to_numpy()]
    return Column("number", [None, *(int(v) if v.is_integer() else v for v in values.tolist())], codes)


def lists_in(name: str, texts: list[str], is_list: bool) -> list[list[str]] | None:
    """Each cell's values, if the column is multi-valued."""
    if is_list:
        return [parts_of(LIST_JOINER, text) for text in texts]
    if are_written_lists(texts):
        return list(map(entries_of, texts))
    if 20 * sum("|" in text for text in texts) > len(texts):  # A stray bar makes no list.
        return [parts_of("|", text) for text in texts]
    if _are_integer_lists(name, texts):
        return [re.findall("[0-9]+", text) for text in texts]
    return None


def are_written_lists(texts: list[str]) -> bool:
    """JSON may give a lone value bare, but a title such as [REC] makes no list."""
    written = [_written_list(text) for text in texts if text[0] + text[-1] in BRACKETS]
    unmistakable = sum(len(cell) != 1 or cell[0].isdecimal() for cell in written if cell is not None)
    quoted = sum(text.startswith(('["', "['")) for text in texts)
    return None not in written and 20 * max(unmistakable, quoted) > len(texts)


def _are_integer_lists(name: str, texts: list[str]) -> bool:
    """`4,17,9` is one. `12,345` and `555 0100` are one only under a name such as `genre_ids`."""
    if not all(map(INTEGERS.fullmatch, texts)) or all(map(str.isdecimal, texts)):
        return False
    if words_of(name)[-1:] == ["ids"]:
        return True
    joined = (text for text in texts if "," in text or ";" in text)
    return any(parse_number(text, "point") is None and parse_number(text, "comma") is None for text in joined)


def parts_of(separator: str, text: str) -> list[str]:
    return list(filter(None, map(str.strip, text.split(separator))))


def entries_of(text: str) -> list[str]:
    """Those of a list in brackets. Any other text is one entry."""
    entries = _written_list(text) if text[0] + text[-1] in BRACKETS else None
    return [text] if entries is None else list(filter(None, map(str.strip, entries)))


def _written_list(text: str) -> list[str] | None:
    """As Python, JSON, NumPy, Spark and PostgreSQL write one. None for a record or a list of lists."""
    inner = text[1:-1].strip()
    if inner[:1] in ("[", "{") or (text[0] == "{" and ":" in inner):
        return None
    if SPACED_NUMBERS.fullmatch(inner):
        return list(map(_label, inner.split()))
    with suppress(ValueError):
        if inner.startswith('"'):
            return [str(value) for value in json.loads(f"[{inner}]") if value is not None]
    return [a or b or _label(bare.strip()) for a, b, bare in ENTRY.findall(inner) if bare not in NO_ENTRY]


def as_text(array: pa.ChunkedArray) -> pa.ChunkedArray:
    """Lists become JSON, which `entries_of` reads."""
    if not is_list_type(array.type):
        return array.cast(pa.string())
    return pa.chunked_array(
        [[(cell and json.dumps(cell, default=str)) or None for cell in array.to_pylist()]], pa.string()
    )


def why_text(column: Column) -> Iterator[Reason]:
    """For text that is nearly all numbers."""
    if column.kind == "text" and len(column.values) < 10_000:
        words = sum(parse_number(value, "point") is None for value in column.values[1:])
        if 0 < words < len(column.values) / 4:
            yield Reason("not_numbers", {"words": words, "values": len(column.values) - 1})
