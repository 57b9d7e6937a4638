"""Short ways to write jobs in tests."""

import swot


def job_of(
    *collectives, nodes=8, switches=2, start="preset", solver=None, max_scratch=None, **fabric
):
    return swot.Job.model_validate(
        {
            "fabric": {
                "nodes": nodes,
                "switches": switches,
                "bandwidth": "400 Gbps",
                "reconfiguration": "200 us",
                **fabric,
            },
            "collectives": collectives,
            "start": start,
            "solver": solver,
            "max_scratch": max_scratch,
        }
    )


def solved(*collectives, **options):
    return swot.solve(job_of(*collectives, **options))


def custom(*steps):
    """From (shift or peers, size) or (shift or peers, size, after)."""
    return {
        "kind": "custom",
        "steps": [
            {
                "circuit": {"shift" if isinstance(circuit, int) else "peers": circuit},
                "size": size,
                "after": after[0] if after else None,
            }
            for circuit, size, *after in steps
        ],
    }
