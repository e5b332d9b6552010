"""The embedded model's prompt. A CPU reads little faster than it writes, so each token counts.

The server keeps what it has read, so the parts come in order of how often they change: the system
message and the example never do, the verdicts once a round, and the hint with each request.
"""

from agent.data.profile import ColumnSummary
from agent.hypotheses.grammar import Condition, Rule, Term
from agent.log.dialogue import Message
from agent.log.patterns import Pattern
from agent.proposers.briefing import Briefing
from agent.proposers.endpoint.messages import fullest_first, request_seed
from agent.proposers.templates import clip, fitting, inert, quote, render

COLUMNS_ROOM = 300
MAX_GOAL = 400
MAX_HINT = 600
VERDICTS_SHOWN = 2
EXAMPLE = Rule(
    (Condition('x.user.pet == "dog"', "user", "pet", "==", "dog"),),
    (Term("items.where(size=x.last.size)", "size"),),
)
OUTCOME_EXAMPLE = Rule(
    (Condition('x.pet == "dog"', "user", "pet", "==", "dog"),), (Term('outcomes.of("yes")', "value"),)
)


def render_embedded_messages(briefing: Briefing, index: int = 0) -> tuple[Message, ...]:
    """The prompt for the round's hypothesis number `index`, counted from 0."""
    outcome = briefing.profile.outcome
    rule, gap = (OUTCOME_EXAMPLE, "?") if outcome else (EXAMPLE, "items by size")
    columns = fitting(map(_column, fullest_first(briefing.profile)), COLUMNS_ROOM)
    system = render(
        "embedded_system", columns=columns, goal=briefing.goal, goal_size=MAX_GOAL, outcome=outcome
    )
    verdicts = [(p.name, p.verdict, _gist(p)) for p in briefing.earlier[-VERDICTS_SHOWN:]]
    example = render("embedded_request", verdicts=[], hint=f"if {rule.scope[0].code} then {gap}")
    request = render("embedded_request", verdicts=verdicts, hint=clip(_hint(briefing, index), MAX_HINT))
    turns = ("system", system), ("user", example), ("assistant", rule.code), ("user", request)
    return tuple(Message.model_validate({"role": role, "content": text}) for role, text in turns)


def _column(column: ColumnSummary) -> str:
    values = " ".join(quote(value, 20) for value, _ in column.common[: 3 if column.table == "item" else 0])
    return f"{column.table}.{column.name} {values}".strip()


def _gist(pattern: Pattern) -> str:
    """The reason in a word or two. A certificate needs none."""
    if pattern.certified:
        return "nothing new" if pattern.is_explained else ""
    return pattern.reason_code.replace("_", " ")


def _hint(briefing: Briefing, index: int) -> str:
    """Half a rule, drawn from the seed. Left to itself, a small model proposes one idea again and again."""
    grammar = briefing.grammar
    draw, scoped = divmod(request_seed(briefing, index), 3)
    families = list(dict.fromkeys(term.family for term in grammar.terms if not term.personal))
    conditions = [c for c in grammar.conditions if c.code in grammar.focus] or grammar.conditions
    if briefing.profile.outcome:
        return inert(f"if {conditions[draw % len(conditions)].code} then ?")
    if scoped and conditions and families:
        draw, condition = divmod(draw, len(conditions))
        return inert(f"if {conditions[condition].code} then items by {families[draw % len(families)]}")
    terms = [term for term in grammar.terms if term.code in grammar.focus]
    terms = terms or [term for term in grammar.terms if term.personal] or list(grammar.terms)
    return inert(f"if ? then {terms[draw % len(terms)].code}")
