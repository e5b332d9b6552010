"""Which analyst a task needs."""

from agent.engine.executor import Executor
from agent.engine.findings.analyst import Analyst
from agent.engine.findings.items import ItemAnalyst
from agent.engine.findings.rows import RowAnalyst
from agent.engine.findings.windows import WindowAnalyst
from agent.engine.vault import Vault
from agent.log.study import Carried
from agent.tasks.base import Task
from agent.tasks.next_items.against import Scores
from agent.tasks.rows.task import Rows


def analyst_for(
    vault: Vault,
    task: Task,
    executor: Executor,
    scores: Scores | None = None,
    carried: tuple[Carried, ...] = (),
) -> Analyst:
    if not isinstance(task, Rows):
        return ItemAnalyst(vault, task, executor, scores, carried)
    return (WindowAnalyst if task.base_rates.columns else RowAnalyst)(vault, task, executor, carried)
