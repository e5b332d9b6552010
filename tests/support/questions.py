"""A scripted model that labels items and asks every kind of question before it answers."""

import json
import re

from tests.support.endpoint import calling
from tests.support.runs import EARLIER_KIND, KINDS, by_round, of_size

QUESTIONS = (
    ("try_hypothesis", {"code": of_size(30)}),
    ("try_hypothesis", {"code": EARLIER_KIND}),
    ("try_hypothesis", {"code": "def apply(x):\n    return items.like(x.last, 5)"}),
    ("find_items", {"words": "tea"}),
    ("what_follows", {"words": "tea", "within": 1}),
    ("unexplained", {}),
    ("unexplained", {"scope": "x.user.town == 'Oslo'"}),
)
HOT = dict(zip(KINDS, ["hot"] * 3 + ["cold"] * 3, strict=True))


def labelling(received, label=HOT.get):
    """The reply to a request of `--enrich`, or None for any other."""
    if '{"columns"' in received.prompt:
        return json.dumps({"columns": {"How Warm": "hot or cold"}})
    if '{"labels"' in received.prompt:
        names = re.findall(r'(?m)^(\d+) "(.*)"$', received.body["messages"][-1]["content"])
        return json.dumps({"labels": {number: [label(name)] for number, name in names}})
    return None


def inquisitive(received):
    """It depends on the request alone."""
    return labelling(received) or (by_round(received) if received.results else calling(*QUESTIONS))
