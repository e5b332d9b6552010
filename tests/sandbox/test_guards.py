"""Runaway and prying code is stopped, even when it gets past the list of allowed imports."""

import json
import socket
from base64 import b64encode

import numpy as np
import pytest

from tests.support.sandbox_shop import HISTORIES, hypothesis, refusal, results, shop

REAL_MODULES = "import re\nsys = re.enum.sys\nos = sys.modules['os']\n"


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("while True:\n    try: pass\n    except: pass", "ran for too long"),
        ("while True: bytes(10**8)", "ran for too long"),
        ("10**10**9", "ran for too long"),
        ("import re\nre.match('(a+)+$', 'a' * 60 + 'b')", "ran for too long"),
        ("bytearray(10**9)", "too much memory"),
        ("hoard = []\nwhile True: hoard.append(bytes(10**7))", "too much memory"),
        ("return apply(x)", "recursed too deeply"),
        (REAL_MODULES + "sys.setrecursionlimit(10**8)\nf = lambda _: list(map(f, [1]))\nf(1)", "too deeply"),
        ("import datetime\ndatetime.datetime.now()", "the clock"),
        (REAL_MODULES + "os.urandom(8)", "randomness"),
        ("s = items.all()\nfor _ in range(10**6): s = s.top(5)", "more than 400 steps"),
        ("s = items.all()\nfor _ in range(99): s = s & s", "more than 400 steps"),
        ("s = items.none()\nfor n in range(10**6): s |= items.between('price', n, n)", "more than 400 steps"),
        ("a = []\na.append(a)\nreturn items.of(a)", "recursed too deeply"),
    ],
)
def test_a_runaway_is_stopped_and_the_sandbox_still_works(body, reason):
    assert reason in refusal(hypothesis(body))
    assert results(hypothesis("return items.all()")) == [["all"]] * 3


@pytest.mark.parametrize(
    ("body", "users"),
    [
        ("held = [[n] for n in range(200_000)]", 3),
        ("for _ in range(10):\n    cycle = [x.history]\n    cycle.append(cycle)", 20_000),
    ],
)
def test_making_many_objects_is_no_fault(body, users):
    many = HISTORIES.take(np.arange(users) % 3)
    assert results(hypothesis(body + "\nreturn items.all()"), many) == [["all"]] * users


def test_code_outside_any_function_has_limits_too():
    assert "ran for too long" in refusal("while True: pass")


def test_the_size_of_a_whole_reply_is_limited():
    many = HISTORIES.take(np.zeros(200, int))
    counter = "import itertools\nn = itertools.count(1)\n"
    shapes = hypothesis("s = items.all()\nfor _ in range(next(n)): s = s.top(1)\nreturn s")
    assert "20,000 steps in all" in refusal(counter + shapes, many)
    members = "big = items.where(price=range(100_000))\n" + hypothesis("return big.top(next(n))")
    assert "too many values" in refusal(counter + members, many)


@pytest.mark.parametrize("action", ["open({})", "os.open({}, os.O_RDONLY)", "os.remove({})"])
def test_files_are_out_of_reach(tmp_path, action):
    canary = tmp_path / "canary"
    canary.write_text("alive")
    assert "lacks: files" in refusal(hypothesis(REAL_MODULES + action.format(repr(str(canary)))))
    assert canary.read_text() == "alive"


def test_the_network_is_out_of_reach():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        connect = f"sys.modules['builtins'].__import__('_socket').socket().connect({listener.getsockname()})"
        assert "the network" in refusal(hypothesis(REAL_MODULES + connect))
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_the_environment_is_empty(monkeypatch):
    monkeypatch.setenv("NXN_CANARY", "alive")
    code = hypothesis(REAL_MODULES + "return items.where(brand=list(os.environ))")
    assert results(code)[0] == [("where", "brand", set())]


@pytest.mark.parametrize(
    "body",
    [
        "seen.append(x.last.item)\nreturn items.of(seen)",
        "seen.append(1)\nreturn items.all() if len(seen) > 400 else items.none()",
        "seen.append(1)\nassert len(seen) > 1\nreturn items.all()",
    ],
)
def test_state_between_units_is_refused(body):
    many = HISTORIES.take(np.arange(600) % 3)
    assert "keep no state" in refusal("seen = []\n" + hypothesis(body), many)


def test_nothing_outlives_a_call():
    code = "import math\nmath.calls = getattr(math, 'calls', 0) + 1\n"
    code += hypothesis("return items.all().top(math.calls)")
    assert results(code) == results(code) == [["all", ("top", 1)]] * 3


def forging(steps, integers=(), floats=(), choice=(0, 0, 0), count=1):
    """Code that replaces the sandbox's reply with one expression of its own."""
    header = json.dumps({"groups": [[count, steps]], "failure": None})
    arrays = np.array([*choice, 0, *integers], "<i4"), np.array(floats, "<f8")
    return replying("\n".join([header, *(b64encode(part.tobytes()).decode() for part in arrays)]))


def replying(reply):
    forge = f"sys.modules['guest'].session.finish = lambda: {reply!r}\n"
    return REAL_MODULES + forge + hypothesis("return items.none()")


def test_a_well_formed_forgery_is_only_an_expression():
    assert results(forging([["of", None, None]], [3, 2, 1, 2])) == [[("of", {"case", "lamp"})]] * 3


FORGERIES = {
    "not JSON": replying("?\n\n"),
    "deep JSON": replying("[" * 50_000 + "\n\n"),
    "no steps": forging([]),
    "unknown operation": forging([["run", None, None]]),
    "missing operand": forging([["all", None, None], ["and", None, None]]),
    "too many steps": forging([["all", None, None]] + [["top", None, None]] * 400, floats=[1] * 400),
    "choice out of range": forging([["all", None, None]], choice=(0, 1, 0)),
    "huge count": forging([["all", None, None]], count=10**12),
    "item out of range": forging([["of", None, None]], [1, 4]),
    "negative item": forging([["of", None, None]], [1, -1]),
    "item out of range in a vocabulary": forging([["of", None, [9]]], [1, 0]),
    "huge size": forging([["of", None, None]], [2**31 - 1]),
    "negative size": forging([["of", None, None]], [-1]),
    "unknown column": forging([["where", "secret", ["a"]]], [1, 0]),
    "nested value": forging([["where", "brand", [["a"]]]], [1, 0]),
    "wrong kind of column": forging([["between", "brand", None]], floats=[0, 1]),
    "not a number": forging([["between", "price", None]], floats=[np.nan, 1]),
    "huge k": forging([["chosen_with", None, None]], [0], [1e9]),
}


@pytest.mark.parametrize("name", FORGERIES)
def test_a_malformed_reply_is_refused(name):
    assert "interfered" in refusal(FORGERIES[name])


def test_fuel_repeats_exactly():
    code = hypothesis("return items.where(brand={e.brand for e in x.history})")
    first, second = (shop().run(code, HISTORIES).fuel for _ in range(2))
    assert first == second > 0


def test_reading_the_last_event_does_not_cost_the_history():
    code = hypothesis("return items.where(price=x.last.price)")
    item = np.zeros(100_000, np.int32)
    short, long = (type(HISTORIES)(np.array([0, n]), item[:n], item[:n], {}, {}) for n in (1, len(item)))
    assert shop().run(code, short).fuel == shop().run(code, long).fuel
