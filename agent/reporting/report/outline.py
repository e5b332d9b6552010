"""The log, regrouped as the report's sections."""

from dataclasses import dataclass, field

from agent.log.events import Answered, Asked, Judged, Opening, Replied, Screened
from agent.log.patterns import Pattern
from agent.log.state import Run
from certifier.verdict import CERTIFICATES

ORDER = ["undecided", "global-prevalence", "reject", "duplicate", "invalid"]


@dataclass(frozen=True)
class Text:
    label: str
    text: str
    first_in: int | None = None
    """For a message that is not shown again, the round that shows it."""


@dataclass
class Round:
    number: int
    texts: list[Text] = field(default_factory=list)
    proposed: list[str] = field(default_factory=list)
    banks: list[Opening] = field(default_factory=list)
    certified: list[str] = field(default_factory=list)


def listed(run: Run) -> list[Pattern]:
    """Every hypothesis: the findings, the other certificates, and then the rest by verdict."""
    rest = [pattern for pattern in run.patterns if not pattern.is_finding]
    return run.findings + sorted(
        rest, key=lambda p: (not p.certified and ORDER.index(p.verdict) + 1, p.is_explained)
    )


def rounds_of(run: Run) -> list[Round]:
    rounds: dict[int, Round] = {}
    first_in: dict[str, int] = {}
    certified: set[str] = set()
    asked = None
    for event in run.events:
        if not isinstance(event, Asked | Replied | Answered | Screened | Opening | Judged):
            continue
        round = rounds.setdefault(event.round, Round(event.round))
        match event:
            case Asked():
                asked = event
                for number, request in enumerate(event.requests):
                    for message in request.messages:
                        earlier = first_in.get(message.content)
                        label = f"{_request(event, number)}: {message.role} message"
                        round.texts.append(
                            Text(label, "" if earlier is not None else message.content, earlier)
                        )
                        first_in.setdefault(message.content, event.round)
            case Replied(reply=reply) if asked:
                label = _request(asked, event.request)
                round.texts += [Text(f"{label}: a failed try", fault) for fault in reply.faults]
                calls = (f"{call.name}({call.arguments})" for call in reply.calls)
                round.texts.append(Text(f"{label}: reply", "\n".join(filter(None, [reply.text, *calls]))))
            case Answered() if asked:
                round.texts.append(
                    Text(f"{_request(asked, event.request)}: tools", "\n\n".join(event.results))
                )
            case Screened():
                round.proposed.append(event.proposal.name)
            case Opening():
                round.banks.append(event)
            case Judged():
                passed = [name for name, j in event.judgements.items() if j.standing.verdict in CERTIFICATES]
                round.certified += [name for name in passed if name not in certified]
                certified.update(passed)
    return list(rounds.values())


def _request(asked: Asked, number: int) -> str:
    return f"{'Repair' if asked.repair else 'Request'} {number + 1}"
