"""Columns that sum a user's history up: recency, frequency, value and their trends."""

import numpy as np

from agent.data.arrays import Column, Histories, distinct, owners
from agent.data.columns import number_column
from agent.data.load import EventLog
from agent.data.names import plain, vocabulary
from certifier.clocks import DAY
from certifier.pools import Floats, Ints, Mask

KNOWN = ("recency", "frequency", "value")
MEANINGS = {
    "recency": "time away in days",
    "frequency": "number of active days",
    "tenure": "time since the first event in days",
    "variety": "number of different items",
    "recency trend": "time away over their usual pause",
    "frequency trend": "change in active days",
    "value": "total spend",
    "value trend": "change in spend",
    "value per visit": "spend on an active day",
}
AMOUNTS = vocabulary("""amount revenue sales salesvalue total totalprice totalamount linetotal subtotal
    value spend ordervalue ordertotal paid netamount netsales purchaserevenue itemrevenue""")
PRICES = vocabulary("price unitprice itemprice lineitemprice saleprice")
QUANTITIES = vocabulary("quantity qty units lineitemquantity itemquantity")


def money_of(log: EventLog) -> Floats | None:
    """What each event was worth: its amount, or else its price times any quantity."""
    of_items = log.tables["item"].columns_for(log.item_ids)

    def cells(names: set[str], blank: float) -> Floats | None:
        for table in (log.events.columns, of_items):
            for column in (c for name, c in table.items() if plain(name) in names and c.kind == "number"):
                codes = column.codes[log.item] if table is of_items else column.codes
                return np.array([blank, *column.values[1:]], np.float64)[codes]
        return None

    amount, price, quantity = cells(AMOUNTS, 0), cells(PRICES, 0), cells(QUANTITIES, 1)
    return amount if amount is not None else price if price is None or quantity is None else price * quantity


def activity(histories: Histories, money: Floats | None, dates: Ints, window: int) -> dict[str, Column]:
    """As of each user's date. A trend is the last window's figure less that of the window before it."""
    user, users = owners(histories.offsets), len(histories)
    age, day = dates[user] - histories.time, histories.time // DAY
    new_day = (np.diff(user, prepend=-1) != 0) | (np.diff(day, prepend=0) != 0)

    def total(amounts: Floats | Mask) -> Floats:
        return np.bincount(user, amounts, users).astype(np.float64)

    def trend(amounts: Floats | Mask) -> Floats:
        return total(amounts * (age <= window)) - total(amounts * ((age > window) & (age <= 2 * window)))

    recency, tenure, visits = age[histories.last] / DAY, age[histories.offsets[:-1]] / DAY, total(new_day)
    pause = np.where(visits > 1, np.maximum((tenure - recency) / np.maximum(visits - 1, 1), 1), np.nan)
    figures = {
        "recency": np.floor(recency),
        "frequency": visits,
        "tenure": np.floor(tenure),
        "variety": np.bincount(distinct(user << 32 | histories.item) >> 32, minlength=users),
        "recency_trend": recency / pause,
        "frequency_trend": trend(new_day),
    }
    if money is not None:
        figures |= {
            "value": total(money),
            "value_trend": trend(money),
            "value_per_visit": total(money) / visits,
        }
    return {name: number_column(np.round(numbers, 2)) for name, numbers in figures.items()}
