"""The examples of the API docs, which the web page offers too."""

from typing import Any

_PAPER = {
    "nodes": 256,
    "switches": 8,
    "bandwidth": "100 Gbps",
    "reconfiguration": "200 us",
    "latency": "20 us",
}
_SMALL = _PAPER | {"nodes": 8, "switches": 2, "bandwidth": "400 Gbps"}
_HALVING_DOUBLING = {"kind": "allreduce", "size": "32 MB", "algorithm": "halving_doubling"}

JOBS: dict[str, dict[str, Any]] = {
    "Allreduce on 8 nodes": {"fabric": _SMALL, "collectives": [_HALVING_DOUBLING]},
    "Allreduce on 256 nodes, any algorithm": {
        "fabric": _PAPER,
        "collectives": [{"kind": "allreduce", "size": "32 MB"}],
    },
    "Pairwise alltoall on 16 nodes": {
        "fabric": _PAPER | {"nodes": 16, "switches": 4},
        "collectives": [{"kind": "alltoall", "size": "64 MB", "algorithm": "pairwise"}],
    },
    "Search for 10 seconds, and watch": {
        "fabric": _PAPER | {"switches": 16},
        "collectives": [_HALVING_DOUBLING | {"size": "512 MB"}],
        "solver": {"time_limit": "10 s"},
    },
    "Three collectives in groups": {
        "fabric": _SMALL | {"nodes": 32, "switches": 4},
        "collectives": [
            {"kind": "allgather", "size": "64 MB", "groups": {"size": 4}},
            {"kind": "reduce_scatter", "size": "64 MB", "groups": {"size": 4}, "delay": "300 us"},
            {"kind": "allreduce", "size": "48 MB", "groups": {"size": 8, "stride": 4}},
        ],
    },
}

SWEEPS: dict[str, dict[str, Any]] = {
    "How many switches to buy": {
        "job": {"fabric": _SMALL | {"nodes": 64}, "collectives": [_HALVING_DOUBLING]},
        "vary": {"fabric.switches": [1, 2, 4, 8]},
    },
}

WIRINGS: dict[str, dict[str, Any]] = {
    "8 nodes on 2 switches": {
        "cables": [
            {
                "node": node,
                "switch": switch,
                "host": f"gpu{node}",
                "interface": f"eth{switch}",
                "ingress": node + 1,
                "egress": node + 9,
            }
            for switch in range(2)
            for node in range(8)
        ]
    },
}

_EXCHANGE = {"circuit": {"shift": 1}, "size": "1 MB"}
SCHEDULES: dict[str, dict[str, Any]] = {
    "Two nodes exchange a megabyte": {
        "format": 1,
        "job": {
            "fabric": _SMALL | {"nodes": 2, "switches": 1},
            "collectives": [{"kind": "custom", "steps": [_EXCHANGE]}],
        },
        "completion_time_us": 40,
        "exposed_us": 40,
        "lower_bound_us": 40,
        "graph_lower_bound_us": 40,
        "status": "optimal",
        "baselines": {"one_shot_us": 40, "strawman_us": 40, "ideal_us": 40},
        "assumed": {},
        "collectives": [
            {
                "algorithm": "custom",
                "ready_us": 0,
                "end_us": 40,
                "scratch_bytes": 0,
                "movements": [],
            }
        ],
        "circuits": [{"shift": 1}],
        "steps": [{"collective": 0, "circuit": 0, "bytes": 10**6, "after": []}],
        "switches": [
            {
                "initial": 0,
                "events": [
                    {"type": "transmit", "step": 0, "bytes": 10**6, "start_us": 0, "end_us": 40}
                ],
            }
        ],
        "local": [],
        "flows": [],
    },
}
