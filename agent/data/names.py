"""Column names: finding the user, item and time columns, and making identifiers of the rest."""

import keyword
import re
import unicodedata
from collections.abc import Collection, Iterable

from agent.errors import UserError

RESERVED = {"item", "time", "self"}
WORD = re.compile(r"[A-Z]++(?![a-z])|[A-Z]+(?=[A-Z][a-z])|[A-Z]?[a-z]+")
RECBOLE_TYPE = re.compile(r":(token|float)(_seq)?$")


def vocabulary(words: str) -> set[str]:
    return set(words.split())


def _ids(nouns: str) -> set[str]:
    suffixes = ("id", "no", "nr", "number", "code", "key", "uuid")
    return {name for noun in nouns.split() for name in (f"id{noun}", *(noun + s for s in suffixes))}


_USERS = "user customer cust client household visitor member shopper buyer reviewer account"
_ITEMS = "item product prod movie film article stock sku book track song game video business recipe"
_ORDERS = "order invoice basket transaction receipt cart checkout"
_EMAILS = {"email", "customeremail", "billingemail", "emailbilling", "buyeremail"}
_LINES = {"lineitemsku", "variantsku", "productsku", "itemsku", "parentasin"}
_CATEGORIES = """aisle brand campaign cat category channel city class cluster color colour country county
    department dept district division family genre group kind language manufacturer market merchant occupation
    publisher region section segment seller shop state status store subcategory supplier taxonomy type vendor
    warehouse zone"""
_MEASURES = vocabulary("""age amount avg count days fee max mean min n num pct price rank rate revenue sales
    score share size spend sum tax total weight at by from in on per since to within""")
"""With one of these, as in `distance_to_store`, a name is of some measure of the category."""
_TIMED = ("", "event", "invoice", "order", "purchase", "transaction", "rating", "review", "unix")

# For each role, tiers of names. A later tier counts only where no earlier one matches, so that
# `product` is a title beside `product_id`, and the id without it.
USUAL = {
    "user": [_ids(_USERS) | {"uid"}, {*_USERS.split(), "username", "userpseudoid"}, _EMAILS],
    "item": [_ids(_ITEMS) | {"iid", "sku", "asin", "isbn"}, set(_ITEMS.split()) - {"stock"}, _LINES],
    "time": [
        {"ts", "tdat", "createdat", "occurredat", "orderedat", "purchasedat", "unixreviewtime"}
        | {prefix + noun for prefix in _TIMED for noun in ("time", "date", "datetime", "timestamp")}
    ],
    "order": [_ids(_ORDERS), set(_ORDERS.split()), {"name", "id", "number"}],
}


def plain(name: str) -> str:
    """A name without case, spacing or RecBole's type: `User ID` and `user_id:token` are `userid`."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", RECBOLE_TYPE.sub("", name.strip())).casefold())


def usual(role: str, names: Collection[str]) -> list[str]:
    """Those of the names that people give to a column in this role."""
    for tier in USUAL[role]:
        if found := [name for name in names if plain(name) in tier]:
            return found
    return []


def candidates(role: str, names: Collection[str]) -> list[str]:
    """As `usual`, but of every tier, the likeliest first."""
    return [name for tier in USUAL[role] for name in names if plain(name) in tier]


def named(wanted: str, names: Collection[str]) -> list[str]:
    """The name itself if it is there, otherwise its other spellings."""
    return [wanted] if wanted in names else [name for name in names if plain(name) == plain(wanted)]


def listed(names: Iterable[str]) -> str:
    shown = [repr(name[:60]) for name in names]
    return ", ".join(shown[:30]) + (", ..." if len(shown) > 30 else "")


def find_column(role: str, given: str | None, names: list[str], likelier: list[str]) -> str:
    """The events' column in a role, from its flag or else from the usual names."""
    found = usual(role, likelier) or usual(role, names) if given is None else named(given, names)
    if not found and given is not None and given.isdecimal() and int(given) < len(names):
        return names[int(given)]
    # GA4's `event_date` is only the day of its `event_timestamp`.
    stems = {plain(name).removesuffix("timestamp") for name in found if plain(name).endswith("timestamp")}
    found = [name for name in found if plain(name) not in {f"{stem}date" for stem in stems}]
    if len(found) == 1:
        return found[0]
    if found:
        raise UserError(f"The {role} column could be any of {listed(found)}. Choose one with --{role}-col.")
    problem = f"no {role} column with a usual name" if given is None else f"no column {given!r}"
    raise UserError(
        f"The events have {problem}. Their columns are {listed(names)}. "
        f"Give --{role}-col one of these names, or a position counted from 0."
    )


def words_of(name: str) -> list[str]:
    """`Lineitem quantity`, `lineitem_quantity` and `LineitemQuantity` have the same two."""
    return [word.lower() for word in WORD.findall(name[:200])]


def is_id_name(name: str) -> bool:
    """Whether digits under this name are labels: `store_id`, `InvoiceNo` and `zip`, but not `paid`."""
    words, nouns = words_of(name), f"{_USERS} {_ITEMS} {_ORDERS} {_CATEGORIES} session"
    labels = {"id", "no", "code", "key", "zip", "zipcode", "postcode", "sku", "isbn", "ean", "upc", "phone"}
    return bool(words) and (words[-1] in labels or words[0] == "id" or plain(name) in _ids(nouns))


def is_category_name(name: str) -> bool:
    """Whether whole numbers under this name are labels: `category` and `cat_2`, but not `spend_per_store`."""
    words = [word for word in words_of(name) if word not in ("l", "level", "lvl", "cd")]
    return bool(words) and words[-1] in _CATEGORIES.split() and not set(words) & _MEASURES


def unused(name: str, taken: Collection[str]) -> str:
    candidate, count = name, 1
    while candidate in taken:
        count += 1
        candidate = f"{name}_{count}"
    return candidate


def identifier(name: str) -> str:
    """The name as hypotheses write it. Python folds identifiers to NFKC, so this does too."""
    letters = "".join(c if f"a{c}".isidentifier() else " " for c in unicodedata.normalize("NFKC", name))
    word = "_".join(letters.split())[:80].strip("_") or "column"
    if not word.isidentifier():
        word = f"column_{word}"
    return f"{word}_" if keyword.iskeyword(word) or word in RESERVED else word


def identifiers(names: Collection[str], taken: Collection[str] = (), prefix: str = "") -> dict[str, str]:
    """A distinct identifier for each name. One that is `taken` by another table gets the prefix."""
    result: dict[str, str] = {}
    for name in sorted(names, key=lambda name: (identifier(name) != name, name)):
        word = identifier(name)
        result[name] = unused(prefix + word if word in taken else word, {*taken, *result.values()})
    return {name: result[name] for name in names}
