"""One hypothesis on one batch: `load`, `begin`, `advance` over each slice of units, then `finish`.

All but the last reply with nothing, or with why they stopped.
"""

import builtins
import gc
import json
import sys
import warnings
from array import array
from binascii import b2a_base64
from collections.abc import Callable
from types import CodeType, ModuleType
from typing import Any

from . import itemsets, texts, units
from .itemsets import Items, ItemSet, Shape, flat
from .outcomes import Outcomes
from .rules import MAX_MEMBERS, MAX_TOTAL_STEPS, MODULES, OPERATIONS, OUT_OF_SCOPE, RAISED, Stop

# Not encodable as a path, or the compiler would try to open it to quote a syntax error, and trap.
FILE = "<hypothesis\ud800>"
OWNERS = {
    units.Event: "event column",
    units.User: "user column",
    units.Unit: "x",
    units.Row: "column",
    Items: "items",
    Outcomes: "outcomes",
    ItemSet: "set",
}

hypothesis = ModuleType("hypothesis")
numbered: dict[itemsets.Term, int] = {}
shapes: set[Shape] = set()
choice = array("i")
failure: list[Any] | None = None
members = total_steps = 0
code: CodeType
predefined: dict[str, Any] = {}


def allowed_import(name: str, scope: Any = None, local: Any = None, names: Any = (), level: int = 0) -> Any:
    # C code (`strptime`, for one) imports its helpers through here too, and passes a list of names.
    if level or not (name.partition(".")[0] in (*MODULES, "__future__") or type(names) is list):
        raise Stop("import", name)
    return __import__(name, scope, local, names)


def no_files(*_: object, **__: object) -> None:
    raise Stop("outside")


def line_of(error: BaseException) -> int | None:
    line, trace = None, error.__traceback__
    while trace:
        if trace.tb_frame.f_code.co_filename == FILE:
            line = trace.tb_lineno
        trace = trace.tb_next
    return line


def described(error: BaseException) -> list[Any]:
    """A failure's kind, line and message. Raises `Stop` if the fault is the code's, whatever the unit."""
    if isinstance(error, Stop):
        raise error
    line = line_of(error)
    if isinstance(error, MemoryError | RecursionError):
        raise Stop("memory" if isinstance(error, MemoryError) else "recursion", line=line)
    if isinstance(error, AttributeError) and type(error.obj) in OWNERS:
        raise Stop(OWNERS[type(error.obj)], error.name, line)
    kind = next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins")
    return [kind.__name__, line, str(error)[:300]]


def guarded(action: Callable[[str], list[Any] | None]) -> Callable[[str], str]:
    def reply(data: str) -> str:
        try:
            fault = action(data)
        except Stop:
            fault = None
        except MemoryError:
            fault = None
            Stop("memory")
        if stop := Stop.first:
            return json.dumps({"cause": stop.cause, "name": stop.name, "line": stop.line or line_of(stop)})
        return json.dumps({"cause": "start", "failure": fault}) if fault else ""

    return reply


@guarded
def load(data: str) -> None:
    global code, choice, failure, members, total_steps
    # An instance may serve one stateless expression after another.
    choice, failure, members, total_steps, itemsets.ids_given = array("i"), None, 0, 0, False
    for held in (numbered, shapes, units.arrays, units.favourites, units.cells):
        held.clear()
    itemsets.known_condition.cache_clear()
    vars(hypothesis).pop("in_scope", None)
    gc.disable()  # A collection times itself, and reading the clock traps.
    warnings.simplefilter("ignore")  # Showing one would look for its source file.
    next_line = iter(data.split("\n")).__next__
    header = json.loads(next_line())
    itemsets.kinds.update(header["item"])
    predefined.update({"items": Items()} if header["task"] == "items" else {"outcomes": Outcomes()})
    units.load(header, next_line)
    try:
        code = compile(header["code"], FILE, "exec")
    except (SyntaxError, ValueError) as error:
        raise Stop("syntax", getattr(error, "msg", error), getattr(error, "lineno", None)) from None
    except MemoryError, RecursionError:
        raise Stop("syntax", "the code is nested too deeply") from None


@guarded
def begin(_: str) -> list[Any] | None:
    replaced = {"__import__": allowed_import, "open": no_files, "input": no_files}
    vars(hypothesis).update(predefined, __builtins__=vars(builtins) | texts.HELPERS | replaced)
    sys.modules[hypothesis.__name__] = hypothesis  # `dataclasses` looks a class's module up.
    try:
        exec(code, vars(hypothesis))
    except BaseException as error:
        return described(error)
    if not callable(vars(hypothesis).get("apply")) or not callable(vars(hypothesis).get("in_scope", bool)):
        raise Stop("apply")
    return None


@guarded
def advance(data: str) -> None:
    global failure, members, total_steps
    in_scope, apply = vars(hypothesis).get("in_scope"), hypothesis.apply
    enter, record = units.enter, choice.append
    for unit in range(len(choice), int(data)):
        x = enter(unit)
        try:
            if in_scope and not in_scope(x):
                record(OUT_OF_SCOPE)
                continue
            result = apply(x)
        except BaseException as error:
            fault = described(error)
            failure = failure or fault
            record(RAISED)
            continue
        if type(result) is not ItemSet:
            raise Stop("return", type(result).__name__)
        term, fresh = flat(result), len(numbered)
        number = numbered.setdefault(term, fresh)
        record(number)
        if number == fresh:
            if term[0] not in shapes:
                shapes.add(term[0])
                total_steps += len(term[0])
                if total_steps > MAX_TOTAL_STEPS:
                    raise Stop("shapes")
            for argument in term[1]:
                members += len(argument) if type(argument) is frozenset else 1
            if members > MAX_MEMBERS:
                raise Stop("members")


def finish() -> str:
    """A line of JSON, then a line of int32s and one of float64s, each in the order that the JSON implies."""
    groups: dict[Shape, list[tuple[Any, ...]]] = {}
    for (shape, arguments), number in numbered.items():
        groups.setdefault(shape, []).append((number, *arguments))
    integers, floats, described_groups = choice, array("d"), []
    for shape, rows in groups.items():
        fields = zip(*rows, strict=True)
        integers.extend(next(fields))
        steps = []
        for op, column in shape:
            _, member_kind, numbers = OPERATIONS[op]
            vocabulary = pack_members(next(fields), member_kind, integers) if member_kind else None
            for _ in range(numbers):
                floats.extend(next(fields))
            steps.append([op, column, vocabulary])
        described_groups.append([len(rows), steps])
    header = json.dumps({"groups": described_groups, "failure": failure})
    return "\n".join([header, *(b2a_base64(part, newline=False).decode() for part in (integers, floats))])


def pack_members(sets: tuple[frozenset[Any], ...], kind: str, integers: Any) -> list[Any] | None:
    integers.extend(map(len, sets))
    values: list[Any] = []
    for members in sets:
        values += members
    if kind == "items" and not itemsets.ids_given:
        integers.fromlist(values)
        return None
    vocabulary = list(dict.fromkeys(values))
    positions = dict(zip(vocabulary, range(len(vocabulary)), strict=True))
    integers.fromlist(list(map(positions.__getitem__, values)))
    return vocabulary
