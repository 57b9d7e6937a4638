"""Profiler traces of the Gloo backend, with events as torch 2.13 writes them."""

import json

import pytest
from trace_samples import fabric, replay, said, transfers

from swot import InputError
from swot.workloads.traces import import_trace


def event(name, start, duration, thread=1, **args):
    args = {key.replace("_", " "): value for key, value in args.items()}
    return {"ph": "X", "name": name, "ts": start, "dur": duration, "tid": thread, "args": args}


def call(operator, work, start, dims, shape, dtype="float", inputs=(), took=100):
    return [
        event(f"c10d::{operator}", start, 5, Input_Dims=dims, Concrete_Inputs=list(inputs)),
        event(f"gloo:{work}", start + 6, took - 6, 2, Input_Dims=[shape], Input_type=[dtype]),
    ]


def imported(folder, events, groups=([0, 1, 2, 3],)):
    info = {"backend": "gloo", "rank": 0, "world_size": 4}
    info["pg_config"] = [{"pg_name": n, "ranks": ranks} for n, ranks in enumerate(groups)]
    path = folder / "rank0.json"
    path.write_text(json.dumps({"distributedInfo": info, "traceEvents": events}))
    return import_trace(path, fabric(4))


def test_kinds_sizes_dtypes_and_roots(tmp_path):
    events = [
        *call("allreduce_", "all_reduce", 0, [[[]], []], []),
        *call("allreduce_", "all_reduce", 200, [[[3, 8]], []], [3, 8], "c10::BFloat16"),
        *call("_allgather_base_", "all_gather", 400, [[32], [8]], [8], "long int"),
        *call("_reduce_scatter_base_", "all_reduce", 600, [[4], [16]], [16]),
        *call("broadcast_", "broadcast", 800, [[[8]]], [8], inputs=["", "", "2", "0"]),
        *call("reduce_", "reduce", 1000, [[[8]]], [8], inputs=["", "", "", "3", "0"]),
        *call(
            "alltoall_base_", "all_to_all", 1200, [[8], [8]], [8], inputs=["", "", "", "[]", "[]"]
        ),
        event("c10d::barrier", 1400, 5),
    ]
    result = imported(tmp_path, events)
    assert [(each.kind, each.size, each.dtype, each.root) for each in transfers(result.job)] == [
        ("allreduce", 4, "float32", 0),
        ("allreduce", 48, "bfloat16", 0),
        ("allgather", 256, "int64", 0),
        ("reduce_scatter", 64, "float32", 0),
        ("broadcast", 32, "float32", 2),
        ("reduce", 32, "float32", 3),
        ("alltoall", 32, "float32", 0),
    ]
    assert said(result, "c10d::barrier")


def test_the_callers_operators_beside_a_call_are_compute(tmp_path):
    events = [
        *call("allreduce_", "all_reduce", 0, [[[8]]], [8], took=1000),
        event("aten::mm", 0, 400),
        event("aten::copy_", 500, 400, thread=2),
    ]
    assert replay(imported(tmp_path, events).job) == ([0], 400)


def test_what_gloo_leaves_in_doubt_is_refused(tmp_path):
    with pytest.raises(InputError, match="which group"):
        imported(tmp_path, call("allreduce_", "all_reduce", 0, [[[8]]], [8]), ([0, 1],))
    with pytest.raises(InputError, match="record_shapes=True"):
        imported(tmp_path, [event("c10d::allreduce_", 0, 5), event("gloo:all_reduce", 6, 50, 2)])
