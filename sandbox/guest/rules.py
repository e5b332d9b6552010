"""What the two sides of the sandbox agree on."""

OUT_OF_SCOPE = -1
RAISED = -2

MAX_STEPS = 400
MAX_TOTAL_STEPS = 20_000
MAX_MEMBERS = 8_000_000
MAX_NEIGHBOURS = 1_000

RANKED = "top "
"""Before a column's name, it asks for each history's values of that column by frequency."""

VALUE = "value"
"""The one column of a catalogue that holds an outcome's values."""

MODULES = """bisect calendar collections copy dataclasses datetime difflib functools heapq itertools json math
    operator re statistics string typing unicodedata""".split()  # noqa: SIM905

# For each operation: the sets it takes from the stack, what its members are, and how many numbers it has.
OPERATIONS: dict[str, tuple[int, str | None, int]] = {
    "all": (0, None, 0),
    "none": (0, None, 0),
    "of": (0, "items", 0),
    "where": (0, "values", 0),
    "between": (0, None, 2),
    "matching": (0, "words", 0),
    "chosen_with": (0, "items", 1),
    "chosen_after": (0, "items", 1),
    "like": (0, "items", 1),
    "top": (1, None, 1),
    "and": (2, None, 0),
    "or": (2, None, 0),
    "minus": (2, None, 0),
}
COLUMN_KINDS = {"where": ("text", "number", "tags"), "between": ("number",), "matching": ("text", "tags")}

# Fixed texts, so that the host can tell that they hold nothing from the data.
MISUSE = {
    "opaque": "an item set cannot be counted, searched, iterated or tested; use &, |, - and .top(k)",
    "operand": "&, | and - need an item set on both sides; wrap events or ids in items.of(...)",
    "seeds": "expected an event, an item id, or a collection of them",
    "values": "items.where takes COLUMN=value, where the value is text, a number, or a collection of them",
    "ends": "the ends of items.between must be numbers or None",
    "words": "items.matching takes text, or a collection of texts",
    "outcome": "outcomes.of takes text or numbers, or a collection of them",
    "bound": "the bounds of a set of outcomes must be numbers or None",
    "count": "k must be a whole number, 0 or more",
    "neighbours": f"k must be at most {MAX_NEIGHBOURS} in like, chosen_with and chosen_after",
}


class Stop(BaseException):
    """Ends the whole call. The first one is remembered, since a bare `except:` may swallow it."""

    first: Stop | None = None

    def __init__(self, cause: str, name: object = "", line: int | None = None) -> None:
        self.cause, self.name, self.line = cause, str(name)[:200], line
        Stop.first = Stop.first or self
