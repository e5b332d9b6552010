"""Rows that undo a purchase. Each repeats an item of the history, and would pass for a predicted choice."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from agent.data.arrays import Column
from agent.data.hashing import mix
from agent.data.names import plain, vocabulary, words_of
from agent.data.numbers import parse_number
from agent.data.orders import LEAST_AGREEMENT
from certifier.pools import Ints, Mask

QUANTITIES = vocabulary("""quantity quantities qty qnty quant units pieces pcs count menge anzahl cantidad
    quantit quantidade aantal qte""")
AMOUNTS = vocabulary("amount amt price total subtotal revenue sales paid spend gmv betrag")
VAGUE = {"count", "total"}
"""Anything may be counted or totalled, so these need a name whose every word is of the sale."""
OF_THE_SALE = vocabulary("""basket cart charge cost eur gbp grand gross invoice item items line lineitem money
    net order payment product products purchase row sale sold transaction unit usd value""")
NOT_OF_THE_SALE = vocabulary("""adjustment balance change coupon delta diff disc discount discounts elasticity
    fee growth hand inventory log margin norm normalized points profit promo promotion rank rebate rounding
    scaled score shipping stock tax votes z""")
REFUNDS = vocabulary("refund refunded refunds return returned returns")
NOT_KNOWN = {-1, -99, -999, -9999}
FLAG = re.compile("(is|was|has)?(item|order)?(return(ed)?|refund(ed)?)(flag|ind|indicator)?")
YES = vocabulary("true t 1 yes y x r return returned refund refunded")
KINDS = vocabulary("action activity event kind operation state status transaction type")
NOT_OF_THE_ROW = vocabulary("""buyer client customer fare flight journey member page session shopper ticket
    traffic trip user visit visitor""")
RETURNED = re.compile(
    "(wc|order|item|sales?|customer|fully?)?(return(ed|s)?|refund(ed|s)?|retoure|credit(note|memo)|chargeback)"
    "(order|issued|completed?|processed|received|to(seller|sender))?"
)


def find_returns(columns: dict[str, Column], user: Ints, time: Ints) -> Iterator[tuple[str, Mask]]:
    """Each column that marks returns or refunds, with the rows that it marks."""
    figures = {name: column for name, column in columns.items() if _is_figure(name, column)}
    sales = {name: column for name, column in figures.items() if not REFUNDS.intersection(words_of(name))}
    for name, column in sorted(columns.items()):
        words = set(words_of(name))
        if FLAG.fullmatch(plain(name)):
            rows = _rows(column, lambda value: str(value).lower() in YES)
            if rows.mean() < 0.75:  # Nearly every loan or rental is returned.
                yield name, rows
        elif name in sales:
            rows = _rows(column, lambda value: _number(value) < 0)
            if words & QUANTITIES or (rows.any() and _are_refunds(column, rows)):
                yield name, rows
        elif name in figures:  # On a row that also sells, it is a later refund of some part.
            rows = _rows(column, lambda value: _number(value) != 0)
            for sale in sales.values():
                rows &= _rows(sale, lambda value: _number(value) <= 0)
            yield name, rows
        elif words & KINDS and not words & NOT_OF_THE_ROW and column.kind == "text":
            rows = _rows(column, lambda value: bool(value and RETURNED.fullmatch(plain(value[:40]))))
            yield name, _whole_orders(rows, column.codes > 0, user, time)


def _is_figure(name: str, column: Column) -> bool:
    """Whether it holds a quantity or an amount, sold or refunded."""
    words, figures = set(words_of(name)), QUANTITIES | AMOUNTS
    if column.kind == "tags" or words & NOT_OF_THE_SALE:
        return False
    if words & (figures - VAGUE) or plain(name).endswith(("quantity", "qty", "price")):
        return True
    return bool(words & VAGUE) and words <= VAGUE | OF_THE_SALE | REFUNDS


def _are_refunds(amounts: Column, negative: Mask) -> bool:
    """A statement shows every payment as negative, a centred column half of them, and -1 may be no price."""
    numbers = set(map(_number, amounts.values))
    refunded = {number for number in numbers if number < 0}
    stands_in = len(refunded) == 1 and refunded <= NOT_KNOWN and -min(refunded) not in numbers
    return bool(negative.mean() <= 0.4) and not stands_in


def _whole_orders(marked: Mask, filled: Mask, user: Ints, time: Ints) -> Mask:
    """A status that is written once for each order, as Shopify's is, holds for the order's other lines."""
    if filled.all() or not marked.any():
        return marked
    order = np.unique(mix(user.astype(np.uint64)) + time.view(np.uint64), return_inverse=True)[1]
    if (np.bincount(order, filled) == 1).mean() < LEAST_AGREEMENT:
        return marked
    return marked | (~filled & np.isin(order, order[marked]))


def _number(value: Any) -> float:
    return (parse_number(value, "point") if isinstance(value, str) else value) or 0


def _rows(column: Column, test: Callable[[Any], bool]) -> Mask:
    rows: Mask = np.array([test(value) for value in column.values])[column.codes]
    return rows
