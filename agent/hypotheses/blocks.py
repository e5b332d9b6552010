"""Some users, with what each part of a plain rule has given for them."""

from dataclasses import replace

import numpy as np

from agent.data.arrays import Histories, distinct_rows, owners, places
from agent.hypotheses.catalogue import Catalogue
from agent.hypotheses.parts import OWN_ITEMS, Part, Plain, Read
from agent.hypotheses.restrictions import Restrictions
from certifier.clocks import DAY, HOUR
from certifier.pools import Ints, Mask
from sandbox import OUT_OF_SCOPE, RAISED, Group, InvalidHypothesis, Output, Sandbox, Step
from sandbox.favourites import Favourites
from sandbox.reply import distinct


class Block:
    def __init__(self, histories: Histories, folds: Ints) -> None:
        self._histories, self._folds = histories, folds
        self._outputs: dict[str, Output | None] = {}
        self._sets: dict[str, Restrictions] = {}
        self._ranked: dict[str, Favourites] = {}

    def __reduce__(self) -> tuple[object, ...]:
        return Block, (self._histories, self._folds)

    def restrict(
        self, rule: Plain, units: slice, sandbox: Sandbox, catalogue: Catalogue
    ) -> tuple[Restrictions, Mask]:
        """The rule's sets for some of the users, and on whom it raised. A part may be invalid alone."""
        folds = self._folds[units]
        scope, raised = np.ones(len(folds), bool), np.zeros(len(folds), bool)
        known = {OWN_ITEMS} if sandbox.task == "items" else set()  # The engine has these for its own tests.
        self._sets |= dict.fromkeys(known, Restrictions.own_items(catalogue, self._histories))
        sets = [step for step in rule.steps if isinstance(step, Part) and step.code not in known]
        for part in (*rule.conditions, *sets):
            choice = self._output(part, sandbox, catalogue).choice[units]
            raised |= scope & (choice == RAISED)
            scope &= choice >= 0
        stack: list[Restrictions] = []
        for step in rule.steps:
            if isinstance(step, str):
                right = stack.pop()
                stack.append(stack.pop().combined(step, right))
            elif step.is_costly:
                output = self._output(step, sandbox, catalogue)
                output = replace(output, choice=np.where(scope, output.choice[units], OUT_OF_SCOPE))
                stack.append(Restrictions.from_output(catalogue, output, folds))
            else:
                if step.code not in self._sets:
                    output = self._output(step, sandbox, catalogue)
                    self._sets[step.code] = Restrictions.from_output(catalogue, output, self._folds)
                stack.append(self._sets[step.code].of(units, scope))
        return stack.pop(), raised

    def _output(self, part: Part, sandbox: Sandbox, catalogue: Catalogue) -> Output:
        if part.code not in self._outputs:
            try:
                self._outputs[part.code] = self._run(part, sandbox, catalogue)
            except InvalidHypothesis:
                self._outputs[part.code] = None
        if (output := self._outputs[part.code]) is None:
            raise InvalidHypothesis("a part of it cannot run alone")
        return output

    def _run(self, part: Part, sandbox: Sandbox, catalogue: Catalogue) -> Output:
        """Once for each distinct value of what it reads."""
        own = part.own_values if sandbox.task == "items" else None
        if own and (output := self._own_values(*own, catalogue)):
            return output
        histories = self._histories
        found = [self._cells(read, catalogue) for read in part.reads or ()]
        cells = [each for each in found if each is not None]
        if part.reads is None or len(cells) < len(found):
            read = histories.of_events(*histories.latest(part.latest)) if part.latest else histories
            return sandbox.run_stateless(part.code, read)
        firsts, kind = distinct_rows(np.zeros(len(self._folds), np.int64), *cells)
        output = sandbox.run_stateless(part.code, histories.take(firsts))
        return replace(output, choice=output.choice[kind])

    def _own_values(self, column: str, most: float, catalogue: Catalogue) -> Output | None:
        """As the sandbox would name them. It would only hand back the values that it is sent."""
        if not (found := self._favourites(column, catalogue)):
            return None
        kept = places(unit := owners(found.offsets)) < most
        sizes, everyone = np.bincount(unit[kept], minlength=len(self._folds)), len(self._folds)
        step = Step("where", column, *distinct(sizes, found.codes[kept]), list(found.values))
        return Output(np.arange(everyone, dtype=np.int32), [Group(everyone, (step,))])

    def _favourites(self, column: str, catalogue: Catalogue) -> Favourites | None:
        if column in catalogue.columns and column not in {*self._histories.event_columns, *self._ranked}:
            self._ranked[column] = self._histories.favourites(catalogue.columns[column])
        return self._ranked.get(column)

    def _cells(self, read: Read, catalogue: Catalogue) -> Ints | None:
        """A number for each unit, equal only where the value is. None if there is no such column."""
        (source, name), histories = read, self._histories
        match source:
            case "user" if name in histories.user_columns:
                return histories.user_columns[name].codes
            case "last" if name in histories.event_columns:
                return histories.event_columns[name].codes[histories.last]
            case "last" if name == "item":
                return histories.item[histories.last]
            case "last" if name in catalogue.columns:
                return catalogue.columns[name].codes[histories.item[histories.last]]
            case "now":
                return histories.now // (HOUR if name == "hour" else DAY)
            case "length":
                return np.diff(histories.offsets)
            case "top" if found := self._favourites(name, catalogue):
                return found.first
        return None
