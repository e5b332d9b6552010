"""Rows that undo a purchase. Each repeats an item of the history, and would pass for a predicted choice."""

import re

import numpy as np

from agent.data.arrays import Column
from agent.data.names import plain, words_of
from agent.data.numbers import parse_number
from certifier.pools import Mask

QUANTITIES = {
    "quantity",
    "qty",
    "qnty",
    "quant",
    "units",
    "pieces",
    "pcs",
    "count",
    "menge",
    "anzahl",
    "cantidad",
}
QUANTITIES |= {"quantities", "quantit", "quantidade", "aantal", "qte"}
AMOUNTS = {
    "amount",
    "amt",
    "price",
    "total",
    "subtotal",
    "revenue",
    "sales",
    "paid",
    "spend",
    "gmv",
    "betrag",
}
NOT_OF_THE_SALE = {
    "balance",
    "change",
    "coupon",
    "delta",
    "diff",
    "disc",
    "discount",
    "discounts",
    "fee",
    "hand",
}
NOT_OF_THE_SALE |= {
    "inventory",
    "log",
    "margin",
    "profit",
    "promo",
    "promotion",
    "rebate",
    "scaled",
    "stock",
    "z",
}
FLAG = re.compile("(is|was|has)?(item|order)?(return(ed)?|refund(ed)?)(flag|ind|indicator)?")
KINDS = {"action", "activity", "event", "kind", "operation", "state", "status", "transaction", "type"}
NOT_OF_THE_ROW = {"customer", "fare", "flight", "journey", "ticket", "trip", "user", "visitor"}
RETURNED = re.compile(
    "(wc|order|item|sales?)?(return(ed|s)?|refund(ed|s)?|creditnote|creditmemo|chargeback)(order)?"
)


def returns_in(name: str, column: Column) -> Mask | None:
    """The rows that this column marks as returns or refunds, if it is such a column."""
    words, values = set(words_of(name)), column.values
    if FLAG.fullmatch(plain(name)):
        marked = [
            str(value).lower() in ("true", "1", "yes", "y", "r", "returned", "refunded") for value in values
        ]
    elif (
        words & (QUANTITIES | AMOUNTS) or plain(name).endswith(("quantity", "qty", "price"))
    ) and not words & NOT_OF_THE_SALE:
        marked = [
            (parse_number(value, "point") or 0 if isinstance(value, str) else value or 0) < 0
            if column.kind != "tags"
            else False
            for value in values
        ]
        # A statement shows every payment as negative, and a centred column half of them.
        if not words & QUANTITIES and np.array(marked)[column.codes].mean() > 0.4:
            return None
    elif words & KINDS and not words & NOT_OF_THE_ROW and column.kind == "text":
        marked = [bool(value and RETURNED.fullmatch(plain(value[:40]))) for value in values]
    else:
        return None
    rows: Mask = np.array(marked)[column.codes]
    return rows
