"""The safeguards that acted in a run, in words, each with the flag that turns it off."""

from agent.data.reading import SAFEGUARDS
from agent.log.state import Run
from certifier.clocks import HOUR


def safeguards(run: Run) -> list[str]:
    started = run.started
    lines = [reason.words(SAFEGUARDS) for reason in started.provenance.reading.safeguards]
    if following := [pattern for pattern in run.patterns if pattern.clocks]:
        clocks = ", ".join(sorted({clock for pattern in following for clock in pattern.clocks}))
        hour, minute = divmod(60 * started.day_turn // HOUR, 60)
        lines.append(
            f"Hypotheses that follow a clock ({clocks}) must also beat their users' contemporaries: "
            f"{len(following)} of {len(run.patterns)}. Days turn at {hour:02}:{minute:02} "
            f"({started.data_options.timezone}). --as-is clocks turns that off."
        )
    return lines
