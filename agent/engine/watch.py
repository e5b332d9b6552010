"""Tests a run's findings on what a newer export adds."""

from contextlib import closing

from agent.data.options import DataOptions, Sources
from agent.data.partitions import Reader
from agent.engine.executor import Threads
from agent.engine.findings.kinds import analyst_for
from agent.engine.findings.novelty import interval_of
from agent.engine.findings.rows import RowAnalyst
from agent.engine.ledger import schedule_for
from agent.engine.newer import check_runs, extent_of, read_newer
from agent.engine.options import Resources, source_names
from agent.engine.vault import SCREENED_UNITS, Vault
from agent.log.folder import interpreter_of
from agent.log.looks import Watched
from agent.log.state import Run
from agent.log.study import Look, Observation
from certifier.watch import Watch


def look(run: Run, named: Sources, data: DataOptions, resources: Resources) -> Watched:
    """What the run has been watched on, with one more look. It raises NothingNew."""
    started, findings, before = run.started, run.findings_in_use, run.observations
    seen, names = extent_of(run), started.provenance.sources
    for earlier in run.looks:
        if (earlier.extent.end, earlier.extent.parts[-1:]) > (
            seen.end,
            seen.parts[-1:],
        ) or earlier in run.watched.looks:
            seen, names = earlier.extent, earlier.sources
    newer, settings = (
        read_newer(run, seen, names, named, data, Reader(notify=resources.notify)),
        started.settings,
    )
    vault = Vault(newer.dataset, schedule_for(newer.dataset.population, 1))
    vault.enrich(run.enrichment)
    task = vault.task(interpreter_of(run.path, started.provenance.interpreter), data, settings)
    ledger, refitted = vault.ledger, run.watched.refitted
    check_runs(findings, task, vault.histories(ledger.opened, ledger.opened + SCREENED_UNITS))
    with closing(Threads(resources.workers)) as threads:
        analyst = analyst_for(vault, task, threads)
        ledger.opened = ledger.users  # The findings are fixed, and the baseline is fitted.
        observations = {}
        for name, (over, under, lift, units) in analyst.retest(findings, settings.min_lift).items():
            watch = (before[name].watch if name in before else Watch()).after(over, under, settings.alpha)
            observations[name] = Observation(
                status=watch.status(settings.alpha),
                lift=lift.estimate,
                lift_interval=interval_of(lift),
                units=units,
                watch=watch,
            )
        in_use = [finding for finding in findings if observations[finding.name].status != "faded"]
        if isinstance(analyst, RowAnalyst) and vault.population.outcome and in_use != findings:
            refitted = vault.population.outcome, analyst.weigh(in_use)[0]
    units = ledger.users - ledger.schedule.open
    latest = Look(
        sources=source_names(newer.sources), extent=newer.extent, units=units, findings=observations
    )
    return Watched(looks=(*run.watched.looks, latest), refitted=refitted)
