"""Groups the chosen rules that tell one story, such as "the last brand" and "the favourite brand"."""

from agent.engine.findings.choice import ChoiceModel
from agent.engine.findings.selection import Selection
from agent.hypotheses.reads import echoed_columns, is_scoped_by_length, user_columns
from agent.hypotheses.rivals import parts_of
from certifier.pools import Mask


def stories(selection: Selection, plain: ChoiceModel, scopes: dict[str, Mask]) -> dict[str, list[str]]:
    """The rule that heads each story, with its variants, strongest first. `scopes` holds the rules."""
    gains = {code: selection.assess(code, plain).gain - selection.cost(code) for code in scopes}
    weights, outcome = selection.model.log_weights, selection.panel.task.profile.outcome
    is_number = outcome is not None and outcome.kind == "number"

    def same_users(code: str, other: str) -> bool:
        """It names no new kind of user, and its scope lies mostly in the other's, or is cut from the same."""
        if is_scoped_by_length(code) and echoed_columns(code) & echoed_columns(other):
            return True  # A short history makes any habit show more, or less.
        own, others = user_columns(code), user_columns(other)
        shared = int((scopes[code] & scopes[other]).sum()) / max(int(scopes[code].sum()), 1)
        return own <= others and shared > (1 / 3 if own and own == others else 2 / 3)

    def echoes(code: str, story: list[str]) -> bool:
        """It too says that a column's value comes back, and is not twice as strong."""
        if (
            is_number
            and (scopes[code] & scopes[story[0]]).sum() > 0.8 * (scopes[code] | scopes[story[0]]).sum()
        ):
            return True  # Those who spend more pass several cuts more often.
        alike = echoed_columns(code) & echoed_columns(story[0]) and same_users(code, story[0])
        return bool(alike) and weights[code] < 2 * sum(
            weights[rule] for rule in story if same_users(code, rule)
        )

    def leans_on(own: list[str], story: list[str]) -> bool:
        """The story accounts for over half of its log-weight."""
        if not same_users(own[0], story[0]) or not set(story) & set(selection.overlapping(own[0])):
            return False
        beside, alone = (selection.assess(own[0], selection.without(*gone)) for gone in (own, own + story))
        return beside.log_odds < alone.log_odds / 2

    groups: dict[str, list[str]] = {}
    for code in sorted(scopes, key=lambda code: (is_scoped_by_length(code), parts_of(code), -gains[code])):
        head = next((head for head, story in groups.items() if echoes(code, story)), code)
        groups.setdefault(head, []).append(code)
    told: dict[str, list[str]] = {}
    for own in sorted(groups, key=lambda head: -max(gains[code] for code in groups[head])):
        head = next((head for head, story in told.items() if leans_on(groups[own], story)), own)
        told.setdefault(head, []).extend(groups[own])
    return {head: story[1:] for head, story in told.items()}
