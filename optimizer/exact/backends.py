"""Hand the one model to SCIP through ortools, to other solvers through PuLP, or to a file."""

import math
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pulp

from ...models.errors import InputError
from ...models.job import Job, SolverOptions
from ..attempt import attempt
from ..linear import Program, Solution
from ..scheduling.graph import StepGraph
from ..scheduling.splitting import best_split
from ..scheduling.timetable import Timetable, timetable
from ..size import check_size
from .chain import ChainModel
from .splits import SplitModel
from .wide import WideModel

_LARGEST = 4_096  # steps × links; past it a solver cannot even finish the first relaxation
# The model brings its own cuts and a good start, so SCIP does best by just branching.
_SCIP_SETTINGS = """
misc/catchctrlc = FALSE
separating/maxrounds = 0
separating/maxroundsroot = 0
presolving/maxrestarts = 0
conflict/enable = FALSE
heuristics/rins/freq = -1
heuristics/alns/freq = -1
heuristics/rens/freq = -1
heuristics/crossover/freq = -1
"""
_PULP_SOLVERS = {
    "cbc": ["PULP_CBC_CMD"],
    "gurobi": ["GUROBI", "GUROBI_CMD"],
    "cplex": ["CPLEX_PY", "CPLEX_CMD"],
}


class Proof(NamedTuple):
    table: Timetable | None
    bound_us: float


def is_small_enough(graph: StepGraph) -> bool:
    """Circuits that wait for a later use add to the model too."""
    circuits = len({step.circuit for step in graph.steps})
    waiting = 1 + min(circuits, len(graph.steps) - circuits) // 8
    is_partial = not all(graph.network.is_full[step.circuit] for step in graph.steps)
    cells = len(graph.steps) * len(graph.network.links)
    if graph.delays_us is None or is_partial:  # these have rows for each two steps
        waiting = 1 + len(graph.steps) // 2
    return 0 < cells * waiting <= _LARGEST


def _model(table: Timetable, bound_us: float) -> SplitModel:
    model = WideModel if table.graph.delays_us is None else ChainModel
    return model(table.graph, bound_us, table.time_us)


def solve_exactly(
    table: Timetable, bound_us: float, options: SolverOptions, deadline: float
) -> Proof:
    """Improve on a timetable until the deadline, on the clock of `time.monotonic`."""
    model = _model(table, bound_us)
    hint, gap = model.hint(table), options.gap / 2  # whole elements take up some of the gap
    if (seconds := deadline - time.monotonic()) <= 0:
        return Proof(None, 0.0)
    if options.backend == "scip":
        for variable, value in hint.items():
            model.program.model.add_hint(variable, value)
        solution = model.program.solve("scip", seconds, f"limits/gap = {gap}\n{_SCIP_SETTINGS}")
    else:
        solution = _solve_with_pulp(model.program, hint, options.backend, seconds, gap)
    if solution.values is None:
        return Proof(None, 0.0)
    found = best_split(timetable(table.graph, model.pieces(solution.values)))
    # A solver's tolerances let its bound pass the truth by a hair.
    return Proof(
        found, model.proves * min(solution.bound * (1 - 1e-9), found.time_us, table.time_us)
    )


def write_model(job: Job, path: Path | str) -> None:
    """Write the model of the job's step graph as an LP or an MPS file, by the path's suffix."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".lp", ".mps"):
        raise InputError(f"{path}: a model is written as .lp or .mps")
    check_size(job)
    table = attempt(job, job.max_scratch).outcome.table
    if not is_small_enough(table.graph):
        raise InputError(
            f"collectives: there is no exact model of {len(table.graph.steps)} steps on "
            f"{len(table.graph.network.links)} switches; try a smaller job or a named `algorithm`"
        )
    problem, _ = _as_pulp(_model(table, 0.0).program)
    (problem.writeLP if suffix == ".lp" else problem.writeMPS)(str(path))


def pulp_solver(backend: str, **settings: object) -> "pulp.LpSolver":
    for name in _PULP_SOLVERS[backend]:
        if (solver := pulp.getSolver(name, msg=False, **settings)).available():
            return solver
    raise InputError(f"solver.backend: {backend} is not installed; scip and cbc always are")


def _as_pulp(program: Program) -> tuple["pulp.LpProblem", list["pulp.LpVariable"]]:
    model, problem = program.model, pulp.LpProblem("swot", pulp.LpMinimize)
    variables = []
    for index in range(model.num_variables()):
        upper = model.var_upper_bound(index)
        kind = pulp.LpInteger if model.var_is_integral(index) else pulp.LpContinuous
        variables.append(
            problem.add_variable(f"x{index}", 0, upper if upper < math.inf else None, kind)
        )
    costs = [(own, model.var_objective_coefficient(n)) for n, own in enumerate(variables)]
    problem += pulp.LpAffineExpression([(own, cost) for own, cost in costs if cost])
    for row in range(model.num_constraints()):
        terms = zip(
            model.constraint_var_indices(row), model.constraint_coefficients(row), strict=True
        )
        total = pulp.LpAffineExpression([(variables[index], weight) for index, weight in terms])
        lower, upper = model.constraint_lower_bound(row), model.constraint_upper_bound(row)
        problem += (
            total == lower
            if lower == upper
            else total >= lower
            if upper == math.inf
            else total <= upper
        )
    return problem, variables


def _solve_with_pulp(
    program: Program, hint: dict[int, float], backend: str, seconds: float, gap: float
) -> Solution:
    began = time.monotonic()
    problem, variables = _as_pulp(program)
    for index, value in hint.items():
        variables[index].setInitialValue(value)
    # Writing the model out and reading the answer back take about as long again.
    seconds -= 3 * (time.monotonic() - began)
    if seconds <= 0:
        return Solution(None, 0.0)
    problem.solve(pulp_solver(backend, timeLimit=seconds, gapRel=gap, warmStart=True))
    if problem.sol_status not in (pulp.LpSolutionOptimal, pulp.LpSolutionIntegerFeasible):
        return Solution(None, 0.0)
    # PuLP passes on no bound, so only a solve that ends by itself, and in time, proves one.
    is_proved = (
        problem.sol_status == pulp.LpSolutionOptimal and time.monotonic() - began < 0.95 * seconds
    )
    bound = pulp.value(problem.objective) * (1 - gap) if is_proved else 0.0
    return Solution(np.array([own.varValue or 0.0 for own in variables]), bound)
