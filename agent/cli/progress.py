"""Live progress on stderr."""

import time

from agent.data.reading import SAFEGUARDS
from agent.log.events import (
    Answered,
    Asked,
    Compared,
    Enriched,
    Enriching,
    Event,
    Judged,
    Mined,
    Opening,
    Replied,
    Screened,
    Started,
)
from agent.log.patterns import PLAIN_VERDICTS
from agent.log.state import Run
from agent.reporting import overview
from agent.reporting.report.wording import counted
from agent.reporting.study import study_lines
from agent.terminal import progress


class Progress:
    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._round_starts: list[float] = []
        self._verdicts: dict[str, str] = {}

    def __call__(self, event: Event, run: Run) -> None:
        if not self._quiet:
            for line in self._lines(event, run):
                progress(line.replace("\n", " "))

    def _lines(self, event: Event, run: Run) -> list[str]:
        match event:
            case Started(schedule=schedule):
                sealed = event.users - schedule.open
                noun, about = (
                    (event.outcome.noun, f"outcome {event.outcome.name}")
                    if event.outcome
                    else ("user", f"{event.items:,} items")
                )
                counts = f"{event.users:,} {noun}s ({sealed:,} sealed), {about}. Run: {run.path}"
                reading = event.provenance.reading
                acted = [reason.words(SAFEGUARDS) for reason in reading.safeguards]
                return [*reading.account(), *acted, *overview.goal_lines(run), counts]
            case Compared():
                return study_lines(run)[-1:]
            case Screened(round=0):
                return []
            case Enriching():
                return [overview.enrichment_plan(event)]
            case Replied(round=0, reply=reply):
                state = (
                    "cached"
                    if reply.cached
                    else reply.faults[-1]
                    if reply.faults
                    else f"{reply.tokens:,} tokens"
                )
                return [f"  labelling: {state}"]
            case Enriched():
                return overview.enrichment_lines(run) + overview.goal_lines(run)
            case Asked(round=0):
                return []
            case Mined():
                return [self._round(event.round, run)]
            case Asked(repair=False, requests=()):
                return [f"The token limit is reached at {run.tokens:,}: the model is asked no more."]
            case Asked(repair=False):
                return [
                    "  asking the model" if run.started.settings.has_model else self._round(event.round, run)
                ]
            case Asked(requests=requests) if requests:
                return ["  asking for a repair"]
            case Replied(reply=reply) if reply.faults:
                return [f"  {'skipped' if reply.refused else 'tried again'} after: {reply.faults[-1]}"]
            case Answered(results=results):
                return [f"  answered  {counted(len(results), 'tool call')}"]
            case Screened(proposal=proposal, standing=standing):
                registered = standing.verdict == "undecided"
                verdict = f"{PLAIN_VERDICTS[standing.verdict]}: {standing.reason}"
                how = "derived" if proposal.derived_from else "mined" if proposal.mined else "proposed"
                return [f"  {how:<10}{proposal.name:.60}: {'registered' if registered else verdict}"]
            case Opening():
                return [f"Opening the reserve of {event.users:,} users"] if event.reserve else []
            case Judged():
                before = self._verdicts
                self._verdicts = before | {name: j.standing.verdict for name, j in event.judgements.items()}
                return [
                    f"  verdict   {name:.60}: {PLAIN_VERDICTS[now.verdict]}, "
                    f"fits {now.lift or 0:.2f}× as often as it fits others"
                    for name, judgement in event.judgements.items()
                    if (now := judgement.standing).verdict != before.get(name, "undecided")
                ]
        return []

    def _round(self, round: int, run: Run) -> str:
        rounds, tokens = run.started.settings.rounds, f", {run.tokens:,} tokens" if run.tokens else ""
        return f"Round {round}/{rounds}{tokens}{self._time_left(rounds - round + 1)}"

    def _time_left(self, rounds: int) -> str:
        self._round_starts.append(time.monotonic())
        starts = self._round_starts[1:]  # The first round includes set-up.
        if len(starts) < 2:
            return ""
        minutes, seconds = divmod(round(rounds * (starts[-1] - starts[0]) / (len(starts) - 1)), 60)
        return f", about {minutes}:{seconds:02} left"
