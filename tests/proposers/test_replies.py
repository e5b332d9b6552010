import json

import pytest

from agent.hypotheses.claims import claim_of
from agent.log.dialogue import Request
from agent.proposers.replies import MAX_CLAIM, MAX_REPLY, parse
from sandbox import MAX_CODE
from tests.support.endpoint import answer

CODE = "def in_scope(x):\n    return True\ndef apply(x):\n    return items.of(x.history)\n"
TWO = answer(("a", CODE, "First."), ("b", CODE, "Second."))
REQUEST = Request(wanted=3)


def names(text, request=REQUEST):
    return [proposal.name for proposal in parse(request, text)[0]]


@pytest.mark.parametrize(
    "text",
    [
        f"Sure {{thing}}:\n```json\n{TWO}\n```\nEnjoy!",
        f"<think>{answer(('draft', CODE))}</think>{TWO}",
        f"Hmm, {answer(('draft', CODE))}</think>{TWO}",
        json.dumps(json.loads(TWO)["hypotheses"]),
        TWO.replace("\\n", "\n"),
    ],
)
def test_wrappings_are_seen_through(text):
    assert (names(text), parse(REQUEST, text)[1]) == (["a", "b"], [])


@pytest.mark.parametrize(
    "bad",
    ['{"name": "x"}', "7", '{"code": 7}', '{"code": "say "hi""}', json.dumps({"code": "x" * (MAX_CODE + 1)})],
    ids=range(5),
)
def test_a_bad_entry_costs_only_itself(bad):
    text = TWO.replace("}, {", f"}}, {bad}, {{")
    assert names(text) == ["a", "b"]
    assert len(parse(REQUEST, text)[1]) == 1


def test_a_reply_cut_anywhere_keeps_its_whole_entries():
    for end in range(len(TWO)):
        assert names(TWO[:end]) == ["a", "b"][: TWO[:end].count('."}')]
        assert parse(REQUEST, TWO[:end])[1]


def test_no_more_are_taken_than_were_wanted():
    assert names(TWO, Request(wanted=1)) == ["a"]


def test_missing_words_come_from_the_code():
    for request, text in (
        (REQUEST, answer(("", CODE))),
        (Request(wanted=1, answer="code", claim_by="code"), CODE),
    ):
        [proposal], _ = parse(request, text)
        assert (proposal.name, proposal.claim, proposal.claim_by) == ("repeat", claim_of(CODE), "code")


def test_text_is_made_fit_to_log_but_a_file_stem_is_kept():
    text = answer(("a\n\x1b[2J\ud800", CODE + "# \ud800", "x" * 9999), ("My  règle (v2).old", CODE))
    odd, stem = parse(REQUEST, text)[0]
    assert odd.name.isprintable() and len(odd.model_claim) == MAX_CLAIM
    assert json.loads(odd.model_dump_json())["code"].startswith(CODE)
    assert stem.name == "My  règle (v2).old"


@pytest.mark.parametrize("text", ['{"a":' * 20_000, " " * MAX_REPLY + TWO], ids=["deep", "long"])
def test_a_monstrous_reply_is_a_problem(text):
    proposals, problems = parse(REQUEST, text)
    assert problems and not proposals


def test_a_claim_is_worded_from_the_code_wherever_all_of_it_can_be():
    steps = "def apply(x):\n    usual = x.top('brand')\n    return items.where(brand=usual)"
    opaque = "def apply(x):\n    return items.where(brand=max(e.brand for e in x.history))"
    worded, unworded = parse(
        REQUEST, answer(("a", steps, "They love tea."), ("b", opaque, "They love tea."))
    )[0]
    assert (worded.claim_by, worded.model_claim) == ("code", "They love tea.")
    assert worded.claim == "Users next choose items with the brand that they choose most often."
    assert (unworded.claim_by, unworded.claim, unworded.model_claim) == ("model", "They love tea.", None)
