"""The paper's MILP for a chain of steps, on PuLP and CBC with the paper's settings.

Rows carry the numbers of the equations in the authors' description of their model. Its faults are
kept, as this is the baseline: row 7 compares neighbouring steps, not what a switch holds.
"""

import os
import time
from dataclasses import dataclass
from itertools import product

import pulp

GAP = 0.05
TIME_LIMIT_S = 120.0


@dataclass(frozen=True)
class Chain:
    """In the paper's units, MB and ms, since CBC's path depends on the scale."""

    sizes_mb: list[float]
    circuits: list[int]
    switches: int
    mb_per_ms: float
    reconfiguration_ms: float
    latency_ms: float


@dataclass(frozen=True)
class Result:
    """`time_us` is None if no schedule was found. `fault` says why one cannot be run."""

    time_us: float | None
    solve_s: float
    timed_out: bool
    fault: str | None


def solve_chain(chain: Chain, time_limit_s: float = TIME_LIMIT_S) -> Result:
    began = time.perf_counter()
    model = _Model(chain)
    cbc = pulp.PULP_CBC_CMD(msg=False, gapRel=GAP, timeLimit=time_limit_s, threads=os.cpu_count())
    model.problem.solve(cbc)
    solve_s = time.perf_counter() - began
    status = model.problem.sol_status
    if status not in (pulp.LpSolutionOptimal, pulp.LpSolutionIntegerFeasible):
        return Result(None, solve_s, timed_out=True, fault=None)
    # The model pays for the first circuits, and the paper then takes that off.
    time_us = 1e3 * (model.completion.value() - chain.reconfiguration_ms)
    sending = {cell for cell in model.cells if model.data[cell].value() > 1e-6}
    changing = {cell for cell in model.cells if model.changed[cell].value() > 0.5}
    fault = wrong_circuit(chain, sending, changing)
    return Result(time_us, solve_s, status != pulp.LpSolutionOptimal, fault)


def wrong_circuit(
    chain: Chain, sending: set[tuple[int, int]], changing: set[tuple[int, int]]
) -> str | None:
    """Replay each switch, given the (step, switch) at which it sends and at which it changes."""
    for switch in range(chain.switches):
        held = None
        for step, circuit in enumerate(chain.circuits):
            if (step, switch) in changing:
                held = circuit
            if (step, switch) in sending and held != circuit:
                return f"switch {switch} sends step {step} on a circuit that it does not hold"
    return None


class _Model:
    def __init__(self, chain: Chain) -> None:
        self.chain, steps = chain, range(len(chain.sizes_mb))
        self.problem = pulp.LpProblem("chain", pulp.LpMinimize)
        self.cells = list(product(steps, range(chain.switches)))
        self.data, self.free = self._grid("data"), self._grid("free")
        self.used, self.changed = self._grid("used", "Binary"), self._grid("changed", "Binary")
        self.send_start, self.send_end = self._grid("send_start"), self._grid("send_end")
        self.change_start, self.change_end = self._grid("change_start"), self._grid("change_end")
        self.step_end = [self.problem.add_variable(f"step_end_{step}", 0) for step in steps]
        self.completion = self.problem.add_variable("completion", 0)
        self.problem.setObjective(self.completion)
        serial = sum(chain.sizes_mb) / chain.mb_per_ms
        self.big_time = 2 * (serial + len(steps) * (chain.reconfiguration_ms + chain.latency_ms))
        self.big_data = 1.5 * max(chain.sizes_mb)
        for step in steps:
            shares = [self.data[step, switch] for switch in range(chain.switches)]
            self._add(pulp.lpSum(shares) == chain.sizes_mb[step])  # 1
            self._add(self.completion >= self.step_end[step])  # 16
        for step, switch in self.cells:
            self._activities(step, switch)
            self._order(step, switch)

    def _grid(self, name: str, category: str = "Continuous") -> dict:
        add = self.problem.add_variable
        return {(i, j): add(f"{name}_{i}_{j}", 0, None, category) for i, j in self.cells}

    def _add(self, *rows: pulp.LpConstraint) -> None:
        for row in rows:
            self.problem.addConstraint(row)

    def _activities(self, step: int, switch: int) -> None:
        chain, cell = self.chain, (step, switch)
        data, used, changed = self.data[cell], self.used[cell], self.changed[cell]
        same = int(step > 0 and chain.circuits[step] == chain.circuits[step - 1])
        sending = data * (1 / chain.mb_per_ms) + chain.latency_ms * used
        self._add(
            self.send_end[cell] - self.send_start[cell] == sending,  # 2
            data <= self.big_data * used,  # 3
            self.change_end[cell] - self.change_start[cell] == chain.reconfiguration_ms * changed,
            self.send_start[cell] >= self.change_end[cell],  # 5
            changed >= used - same,  # 6, 7
            used >= changed,  # 8
        )

    def _order(self, step: int, switch: int) -> None:
        cell, following = (step, switch), (step + 1, switch)
        sent = self._if(self.used[cell], self.send_end[cell])
        set_up = self._if(self.changed[cell], self.change_end[cell])
        self._add(self.step_end[step] >= sent)  # 14
        if step == 0:
            self._add(self.free[cell] == 0)  # 9
        if following in self.free:
            self._add(
                self.free[following] >= self.free[cell],  # 10
                self.free[following] >= sent,  # 11
                self.free[following] >= set_up,  # 12
                self.change_start[following] >= self.free[following],  # 13
                self.send_start[following] >= self.step_end[step],  # 15
            )

    def _if(self, flag: pulp.LpVariable, moment: pulp.LpVariable) -> pulp.LpVariable:
        """The product of a flag and a time, by big-M rows."""
        both = self.problem.add_variable(f"{moment.name}_if", 0)
        big = self.big_time
        self._add(both <= big * flag, both <= moment, both >= moment - big * (1 - flag))
        return both
