"""Finds the lines of an AM that decided an assignment.

The call of `assign_group` is often one last loop over a plan. So the search goes back from it along
the path that the AM took: to where each value was made, and to the conditions that led there. It
also starts from the lines that would have chosen the wanted group. The nearest lines count most.
"""

import ast
import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from typing import NamedTuple

from pytest_fcl.am.messages import Path
from pytest_fcl.am.outline import Function, Outline, Statement

_MOST_VISITS = 1_000
_MOST_ASSIGNMENTS = 20

# The search is for shortest paths. These are the distances from a line to one behind it.
_PASSING = 0.1
"""From a line that only passes a value on."""
_CHOOSING = 0.4
"""From a line that compares, computes or names a group."""
_CONDITION = 0.8
"""Added for a condition that let the line run. One that kept it from running tells more."""
_EXIT = 2.0
"""Added instead for an early exit that was not taken."""
_FOR_OTHERS = 0.5
"""Added for a line that ran only for other components."""
_IDLE = 1.0
"""Added for a line that might have changed a value, but did not run."""
_ELSEWHERE = 2.0
"""Added for a line in a method that was not given the component."""
_NEXT_DOUBT = 2.0
"""Added for each doubt that comes before this one."""


class Doubt(NamedTuple):
    """An assignment that should have been another, or should have been made.

    With neither a component nor a wanted group, it is all the assignments of the step.
    """

    step: int
    component: str | None
    group: str | None = None
    wanted: tuple[str, ...] = ()
    """The names of the groups that would have helped."""


class Deciding(NamedTuple):
    line: int
    note: str
    """What the line did, if the code does not show that."""


def deciding_lines(
    outline: Outline, doubts: list[Doubt], paths: dict[int, Path], lines_run: Collection[int]
) -> list[Deciding]:
    """The most telling first. `lines_run` are those of the whole run."""
    best: dict[int, tuple[float, str]] = {}
    notes: dict[int, str] = {}
    for rank, doubt in enumerate(doubts):
        search = _Search(outline, doubt, paths[doubt.step], lines_run)
        for statement, distance, note in search.findings():
            found = distance + rank * _NEXT_DOUBT, note
            best[statement.line] = min(found, best.get(statement.line, found))
            if rank == 0:
                notes[statement.line] = note
    nearest = sorted(best, key=lambda line: (best[line][0], line))
    return [Deciding(line, notes.get(line, "")) for line in nearest]


class _Lead(NamedTuple):
    """A statement to look behind."""

    statement: Statement
    event: int | None
    """None if it did not run in this step."""
    variables: frozenset[str]
    """Those of its reads that matter."""


class _Search:
    def __init__(self, outline: Outline, doubt: Doubt, path: Path, lines_run: Collection[int]):
        self._outline, self._doubt, self._path, self._lines_run = outline, doubt, path, lines_run
        self._events: dict[Statement, list[int]] = defaultdict(list)
        self._statements: dict[int, Statement] = {}
        # The same is asked many times, and a crowd makes many events.
        self._held = cache(self._find_held)
        self._remote_writers = cache(lambda *asked: list(outline.remote_writers(*asked)))
        self._names_group = cache(outline.names_group)
        self._assigned = {str(component) for component, _ in path.assigned}
        for index, event in enumerate(path.events):
            statement = outline.by_line.get(event.line)
            if statement:
                self._statements[index] = statement
                self._events[statement].append(index)

    def findings(self) -> Iterator[tuple[Statement, float, str]]:
        queue = [(distance, order, lead) for order, (distance, lead) in enumerate(self._starts())]
        heapq.heapify(queue)
        order = len(queue)
        visited: set[_Lead] = set()
        told: set[Statement] = set()
        while queue and len(visited) < _MOST_VISITS:
            distance, _, lead = heapq.heappop(queue)
            if lead in visited:
                continue
            visited.add(lead)
            is_telling = self._is_telling(lead)
            if is_telling and lead.statement not in told:
                told.add(lead.statement)
                yield lead.statement, distance, self._note(lead)
            # A line that did not run is as near as the condition that kept it from running.
            if lead.event is not None or lead.variables:
                distance += _CHOOSING if is_telling else _PASSING
            for detour, behind in self._behind(lead):
                order += 1
                heapq.heappush(queue, (distance + detour, order, behind))

    def _starts(self) -> Iterator[tuple[float, _Lead]]:
        doubt, statements = self._doubt, self._outline.statements
        made = [event for who, event in self._path.assigned if str(who) == doubt.component]
        if doubt.component is None and not doubt.wanted:
            made = [event for _, event in self._path.assigned[:_MOST_ASSIGNMENTS]]
        for event in made:
            if event in self._statements:
                yield 0, self._lead(event)
        others = [one for one in statements if self._wanted_by(one)]
        if not made and not doubt.wanted:
            others = list(filter(_assigns, statements))
        # Another of the AM's methods may have a group of the same name, but not this component.
        functions = self._outline.called_from(self._method(made))
        own = [one for one in others if one.function in functions]
        distance = _ELSEWHERE if functions and not own else 0
        for statement in own or others:
            yield distance, self._approach(statement)

    def _method(self, made: list[int]) -> Function | None:
        """The AM's method that was given the component."""
        for event in [*made, *filter(self._is_for_component, self._statements)]:
            outermost = [event, *self._callers(event)][-1]
            if outermost in self._statements:
                return self._statements[outermost].function
        return None

    def _behind(self, lead: _Lead) -> Iterator[tuple[float, _Lead]]:
        statement, event = lead.statement, lead.event
        for depth, guard in enumerate(statement.guards):
            before = self._latest(guard, event)
            if before is None:
                yield 0, self._idle(guard)
            elif self._is_decisive(depth, lead):
                yield 0, self._lead(before)
            elif statement.is_inside(guard):
                yield _CONDITION, self._lead(before)
            else:
                yield _EXIT, self._lead(before)
        for variable in sorted(lead.variables):
            yield from self._sources(variable, lead)
        if event is not None:
            yield from self._results(lead, event)
            caller = self._caller(event)
            if caller is not None:
                yield _CONDITION, _Lead(self._statements[caller], caller, frozenset())
        elif statement.function and not self._ran(statement.function):
            for caller_statement in self._outline.callers(statement.function):
                yield 0, self._approach(caller_statement)

    def _is_decisive(self, depth: int, lead: _Lead) -> bool:
        """Whether this guard is the nearest to a line that did not run, or that makes a choice."""
        if lead.event is None:
            return not any(self._events[one] for one in lead.statement.guards[:depth])
        statement = lead.statement
        is_choice = self._names_a_group(statement) or _assigns(statement) or bool(statement.changes)
        return depth == 0 and is_choice and statement.is_inside(statement.guards[0])

    def _sources(self, variable: str, lead: _Lead) -> Iterator[tuple[float, _Lead]]:
        """The statements that made a variable's value, or might have."""
        function, event = lead.statement.function, lead.event
        writers = self._outline.writers(variable)
        local = [one for one in writers if one.function is function]
        is_parameter = function and variable in (one.arg for one in function.args.args)
        if variable.startswith("self.") or not (local or is_parameter):
            yield from ((0, self._approach(writer, before=event)) for writer in writers)
            return
        bindings = [self._latest(one, event) for one in local if variable in one.binds]
        bound = max((one for one in bindings if one is not None), default=-1)
        if bound >= 0:
            yield 0, self._lead(bound)
        elif function and is_parameter:
            yield from self._arguments(function, variable, event)
        since = self._statements[bound].line if bound >= 0 else 0
        between = range(since + 1, lead.statement.line)
        others = [one for one in local if variable in one.changes or one.line in between]
        if function:
            others += self._remote_writers(function, variable)
        for other in (self._approach(writer, before=event) for writer in others):
            if other.event is None:
                yield _IDLE, other
            elif self._is_for_others(other.event):
                yield _FOR_OTHERS, other
            else:
                yield 0, other

    def _arguments(
        self, function: Function, parameter: str, event: int | None
    ) -> Iterator[tuple[float, _Lead]]:
        caller = None if event is None else self._caller(event)
        if caller is not None:
            leads = [self._lead(caller)]
        else:
            leads = [self._approach(one) for one in self._outline.callers(function)]
        for lead in leads:
            variables = lead.statement.argument(function, parameter)
            yield 0, lead._replace(variables=frozenset(variables))

    def _results(self, lead: _Lead, event: int) -> Iterator[tuple[float, _Lead]]:
        """The `return` statements of the AM's functions that a statement called."""
        called = {variable.removeprefix("self.") for variable in lead.variables}
        for statement in self._outline.statements:
            is_called = statement.function and statement.function.name in called
            if is_called and isinstance(statement.node, ast.Return):
                own = [one for one in self._events[statement] if self._is_within(one, event)]
                if own:
                    yield 0, self._lead(self._most_fitting(own))

    def _approach(self, statement: Statement, before: int | None = None) -> _Lead:
        """Its event that has most to do with the component, if it ran."""
        events = [one for one in self._events[statement] if before is None or one <= before]
        return self._lead(self._most_fitting(events)) if events else self._idle(statement)

    def _most_fitting(self, events: list[int]) -> int:
        return max(events, key=lambda event: (self._is_for_component(event), event))

    def _latest(self, statement: Statement, event: int | None) -> int | None:
        """Its last event in the same call as another, or else its most fitting one."""
        events = self._events[statement]
        if event is None:
            return self._most_fitting(events) if events else None
        call = self._path.events[event].call
        earlier = (one for one in reversed(events) if one < event)
        return next((one for one in earlier if self._path.events[one].call == call), None)

    def _caller(self, event: int) -> int | None:
        caller = self._path.callers[self._path.events[event].call]
        return caller if caller in self._statements else None

    def _callers(self, event: int) -> Iterator[int]:
        """The innermost first."""
        caller = self._caller(event)
        while caller is not None:
            yield caller
            caller = self._caller(caller)

    def _is_within(self, inner: int, outer: int) -> bool:
        """Whether the inner event is part of a call that the outer one's statement made."""
        return any(self._statements[one] is self._statements[outer] for one in self._callers(inner))

    def _ran(self, function: object) -> bool:
        return any(events and one.function is function for one, events in self._events.items())

    def _lead(self, event: int) -> _Lead:
        statement = self._statements[event]
        return _Lead(statement, event, frozenset(statement.reads))

    def _idle(self, statement: Statement) -> _Lead:
        # What a line reads has no effect unless it runs. A constant runs before the first step.
        has_run = statement.line in self._lines_run and not self._wanted_by(statement)
        return _Lead(statement, None, frozenset(statement.reads if has_run else ()))

    def _find_held(self, event: int) -> set[str]:
        """The ids of the components that a statement reads."""
        reads = self._statements[event].reads
        return {str(one) for name, one in self._path.events[event].held.items() if name in reads}

    def _is_for_component(self, event: int) -> bool:
        return self._doubt.component in self._held(event)

    def _is_for_others(self, event: int) -> bool:
        """Whether it reads components that are assigned, and not the one in doubt."""
        held = self._held(event) & self._assigned
        return bool(held) and self._doubt.component not in held

    def _wanted_by(self, statement: Statement) -> str | None:
        wanted = (one for one in self._doubt.wanted if self._names_group(statement, one))
        return next(wanted, None)

    def _is_telling(self, lead: _Lead) -> bool:
        statement = lead.statement
        return statement.chooses or self._names_a_group(statement) or self._passes_over(lead)

    def _passes_over(self, lead: _Lead) -> bool:
        """Whether it puts other components into a list or the like, and not the one in doubt."""
        if lead.event is None or not self._doubt.component:
            return False
        return bool(lead.statement.changes) and self._is_for_others(lead.event)

    def _names_a_group(self, statement: Statement) -> bool:
        groups = filter(None, (self._doubt.group, *self._doubt.wanted))
        return any(self._names_group(statement, one) for one in groups)

    def _note(self, lead: _Lead) -> str:
        statement, event = lead.statement, lead.event
        if statement.line not in self._lines_run:
            return "never ran in this run"
        if event is None:
            return "did not run in this step" if self._wanted_by(statement) else ""
        if self._is_for_others(event):
            ran_for_it = any(map(self._is_for_component, self._events[statement]))
            is_missed = self._wanted_by(statement) or self._passes_over(lead)
            return "ran only for others" if is_missed and not ran_for_it else ""
        if isinstance(statement.node, ast.If) and self._doubt.component:
            return self._truth(statement.node, event)
        return ""

    def _truth(self, condition: ast.If, event: int) -> str:
        events, own = self._path.events, self._statements[event]
        for index in range(event + 1, len(events)):
            if events[index].call == events[event].call and self._statements.get(index) is not own:
                first, last = condition.body[0].lineno, condition.body[-1].end_lineno or 0
                return "true" if first <= events[index].line <= last else "false"
        return "false"


def _assigns(statement: Statement) -> bool:
    attributes: Iterable[object] = (getattr(node, "attr", None) for node in statement.nodes())
    return "assign_group" in attributes
