"""Groups the chosen rules that tell one story, such as "the last brand" and "the favourite brand"."""

from agent.engine.findings.choice import ChoiceModel
from agent.engine.findings.selection import Selection
from agent.hypotheses.reads import echoed_columns, scope_of, user_columns
from agent.hypotheses.rivals import parts_of


def stories(selection: Selection, plain: ChoiceModel, codes: list[str]) -> dict[str, list[str]]:
    """The rule that heads each story, with its variants. The strongest story comes first."""
    gains = {code: selection.assess(code, plain).gain - selection.cost(code) for code in codes}
    echoes: dict[str, list[str]] = {}
    for code in sorted(codes, key=lambda code: (parts_of(code), -gains[code])):
        head = next((head for head, story in echoes.items() if _echoes(selection, code, story)), code)
        echoes.setdefault(head, []).append(code)
    told: dict[str, list[str]] = {}
    for own in sorted(echoes, key=lambda head: -max(gains[code] for code in echoes[head])):
        head = next((head for head, story in told.items() if _leans_on(selection, echoes[own], story)), own)
        told.setdefault(head, []).extend(echoes[own])
    return {head: story[1:] for head, story in told.items()}


def _echoes(selection: Selection, code: str, story: list[str]) -> bool:
    """It too says that a column's value comes back, for no new kind of user, and is not twice as strong."""
    head, weights = story[0], selection.model.log_weights
    return (
        bool(echoed_columns(code) & echoed_columns(head))
        and scope_of(head) in (None, scope_of(code))
        and user_columns(code) <= user_columns(head)
        and weights[code] < 2 * sum(weights[member] for member in story)
    )


def _leans_on(selection: Selection, own: list[str], story: list[str]) -> bool:
    """A stronger story accounts for over half of its log-weight, and it names no new kind of user."""
    head = own[0]
    if user_columns(head) - user_columns(story[0]) or not set(story) & set(selection.overlapping(head)):
        return False
    beside, alone = (selection.assess(head, selection.without(*gone)) for gone in (own, own + story))
    return beside.log_odds < alone.log_odds / 2
