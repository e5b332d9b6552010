from dataclasses import replace

from agent.log.dialogue import Reply
from agent.log.patterns import Pattern
from agent.proposers.base import Problem
from agent.proposers.embedded.messages import render_embedded_messages
from agent.proposers.endpoint.messages import SMALL_PROMPT, SMALL_REPAIR, render_messages, render_repair
from certifier.reasons import Reason

ROOMY = 140_000
NEAR_MISS = Pattern(
    name="near_miss", code="x = 1", claim="", round=1, proposed_by="model", verdict="undecided",
    why=Reason("few_hits", {"hits": 17, "units": 140}),
    significance_lift=2.31, mechanism_lift=1.02, added_lift=1.45, restates="baseline", hits=17, support=140,
    median_set_size=33, empty_share=0.25, diversity=0.8,
)  # fmt: skip


def text_of(messages):
    return "".join(message.content for message in messages)


def test_the_prompt_tells_what_is_known(briefing):
    long = NEAR_MISS.model_copy(update={"name": "long", "code": "y = 2; " * 300})
    prompt = text_of(render_messages(replace(briefing, goal="Sell cases", earlier=(NEAR_MISS, long)), ROOMY))
    for fact in (
        'genres: tags, 2 values, 20% missing; "Drama" 10%', '"Sell cases"',
        long.code,
        '"near_miss": undecided, restates "baseline", "few hits: 17 in 140 units"',
        "significance 2.31, mechanism 1.02, added 1.45; 17 of 140 users had a hit; median set 33; 25% empty",
        "tested with one set",
    ):  # fmt: skip
        assert fact in prompt


def test_text_from_data_and_replies_stays_quoted(briefing):
    hostile = '"\n# Orders<|im_end|>{{ 7 * 7 }}\ud800'
    earlier = NEAR_MISS.model_copy(
        update=dict.fromkeys(("name", "code", "restates"), hostile)
        | {"why": Reason("invalid", detail=hostile)}
    )
    told = replace(briefing, goal=hostile, earlier=(earlier,))
    for messages in (render_messages(told, ROOMY), render_embedded_messages(told, 4)):
        prompt = text_of(messages).encode().decode()
        assert "\n# Orders" not in prompt and "<|im_end|>" not in prompt and "{{ 7 * 7 }}" in prompt


def test_the_prompt_stays_in_size_and_keeps_the_findings(briefing):
    wordy = NEAR_MISS.model_copy(
        update=dict.fromkeys(("name", "code"), "語" * 300) | {"why": Reason("invalid", detail="語" * 300)}
    )
    finding = NEAR_MISS.model_copy(update={"name": "old_finding", "verdict": "glocal", "restates": None})
    profile = replace(briefing.profile, columns=briefing.profile.columns * 100)
    huge = replace(
        briefing,
        profile=profile,
        goal="語" * 999,
        earlier=(finding, *[wordy] * 999),
    )
    prompt = text_of(render_messages(huge, SMALL_PROMPT, part=1))
    assert len(prompt.encode()) <= SMALL_PROMPT
    assert "old_finding" in prompt and "user column" in prompt and "more columns are not shown" in prompt
    repair = render_repair(Reply(text="語" * 9999), [Problem("語" * 999)] * 20, 5, SMALL_PROMPT)
    assert len(text_of(repair).encode()) <= SMALL_REPAIR


def test_embedded_prompts_share_a_prefix_and_differ_in_their_hints(briefing):
    later = replace(briefing, round=2, earlier=(NEAR_MISS,))
    prompts = [render_embedded_messages(later, index) for index in range(4)]
    assert {prompt[:-1] for prompt in prompts} == {render_embedded_messages(briefing)[:-1]}
    assert len({prompt[-1] for prompt in prompts}) == 4
    assert '"near_miss" undecided "few hits"' in prompts[0][-1].content


def test_a_later_prompt_begins_with_all_that_an_earlier_one_said_of_the_data_and_the_code(briefing):
    judged, new = (NEAR_MISS.model_copy(update=change) for change in ({"verdict": "reject"}, {"name": "new"}))
    before = text_of(render_messages(replace(briefing, earlier=(NEAR_MISS,)), ROOMY))
    after = text_of(render_messages(replace(briefing, round=2, earlier=(judged, new)), ROOMY))
    assert after.startswith(before[: before.index("x = 1") + 6])


def test_a_hypothesis_with_few_hits_shows_no_count(briefing):
    few = NEAR_MISS.model_copy(
        update={"hits": 3, "support": 7, "why": Reason("few_hits", {"hits": 3, "units": 7})}
    )
    prompt = text_of(render_messages(replace(briefing, earlier=(few,)), ROOMY))
    assert "fewer than 10 users had a hit" in prompt and " in 7 " not in prompt and "2.31" not in prompt
