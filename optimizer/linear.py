"""A linear program built row by row, and solved with ortools."""

import math
from collections.abc import Iterable
from threading import Thread
from typing import NamedTuple

import numpy as np
from ortools.linear_solver.python import model_builder_helper as ortools

from ..models.base import Floats

Terms = Iterable[tuple[int, float]]


class Solution(NamedTuple):
    values: Floats | None
    bound: float


class Program:
    """Minimises. Variables are non-negative and named by their position."""

    def __init__(self) -> None:
        self.model = ortools.ModelBuilderHelper()

    def variable(self, upper: float = math.inf, cost: float = 0.0, integer: bool = False) -> int:
        model = self.model
        index: int = model.add_var()
        model.set_var_lower_bound(index, 0.0)
        model.set_var_upper_bound(index, upper)
        if cost:
            model.set_var_objective_coefficient(index, cost)
        if integer:
            model.set_var_integrality(index, True)
        return index

    def row(self, terms: Terms, lower: float = -math.inf, upper: float = math.inf) -> None:
        """Each variable may appear once."""
        model = self.model
        row = model.add_linear_constraint()
        model.set_constraint_lower_bound(row, lower)
        model.set_constraint_upper_bound(row, upper)
        for variable, weight in terms:
            model.add_term_to_constraint(row, variable, weight)

    def solve(
        self, solver_name: str = "glop", seconds: float | None = None, settings: str = ""
    ) -> Solution:
        solver = ortools.ModelSolverHelper(solver_name)
        if seconds is not None:
            solver.set_time_limit_in_seconds(max(seconds, 0.001))
        solver.set_solver_specific_parameters(settings)
        if seconds is None:
            solver.solve(self.model)
        else:
            # In a thread that can be left behind, so that Ctrl-C ends a long solve at once.
            thread = Thread(target=solver.solve, args=[self.model], daemon=True)
            thread.start()
            try:
                thread.join()
            finally:
                solver.interrupt_solve()
        if not solver.has_solution():
            return Solution(None, 0.0)
        return Solution(np.asarray(solver.variable_values()), solver.best_objective_bound())
