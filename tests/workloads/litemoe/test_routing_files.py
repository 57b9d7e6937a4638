import zipfile

import numpy as np
import pytest
from moe_samples import EXAMPLES

from swot import InputError
from swot.workloads.litemoe import Lengths, load_lengths, load_trace, save_trace

HEADER = "request,step,layer,expert,weight"
ROWS = [
    (request, step, layer, (request + step + 3 * layer + n) % 11, 0.75 - n / 2)
    for request in range(2)
    for step in range(11)
    for layer in range(2)
    for n in range(2)
]


def table(form="{},{},{},{},{}", rows=ROWS):
    return "".join(form.format(*row) + "\n" for row in rows)


def saved(tmp_path, text):
    (tmp_path / "chat.csv").write_text(text)
    return tmp_path / "chat.csv"


def assert_same(one, other):
    assert np.array_equal(one.experts, other.experts) and np.allclose(one.shares, other.shares)
    assert (one.requests, one.width) == (other.requests, other.width)


@pytest.mark.parametrize(
    "text",
    [
        table(),
        f"Routing of a model\n\n# a comment\n{HEADER}\n{table()}\n,,,,\n",
        "Gate Weight;Expert ID;Layer;Token;Seq\n" + table("{4};{3};{2};{1};{0}").replace(".", ","),
        table("{}\t{}\t{}\t{}\t{}"),
        table("{}  {} {} {} {}"),
        table("req-{},t{},layer{},e{},{}"),
        table("{},{}00,{}0,{}007,{}"),
        table("{},2024-01-01 10:00:{:02},{},{},{}"),
        table("{}.0,{}.0,{}.0,{}.0,{}"),
        table(rows=ROWS[::-1]),
        f"{HEADER}\n{table()}" * 2,
    ],
    ids=range(11),
)
def test_a_table_reads_the_same_however_it_is_saved(tmp_path, text):
    clean = load_trace(saved(tmp_path, f"{HEADER}\n{table()}"))
    assert clean.experts[12, 1].tolist() == [5, 6] and clean.shares[12, 1].tolist() == [0.75, 0.25]
    assert_same(load_trace(saved(tmp_path, text)), clean)


def test_comments_give_sizes_and_a_prompt_may_lack_a_layer(tmp_path):
    text = (
        "# n_expert=8\n# layer=0 expert_bytes=30\n# layer=1 expert_bytes=20\n"
        "phase,step,layer,expert\n0,0,0,5\n1,1,0,2\n1,1,1,5\n"
    )
    trace = load_trace(saved(tmp_path, text))
    assert (trace.width, trace.expert_bytes, trace.weighted) == (8, (30, 20), False)
    assert trace.shares[..., 0].tolist() == [[1, 0], [1, 1]]
    assert (trace.requests[0].task, trace.requests[0].prompt) == ("chat", range(1))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows"),
        ("step,layer,weight\n0,0,1", "no 'expert'"),
        ("a,b,c\n0,0,1", "header is not known"),
        (f"{HEADER}\n0,0,0,1,heavy", "line 2: weight is 'heavy'"),
        (f"{HEADER}\n0,0,0,1,-1", "line 2: weight"),
        (f"{HEADER}\n0,0,0,1,1\n0,0,0", "line 3: expert is missing"),
        (f"{HEADER}\n0,0,0,1,1\n0,0,0,1,0.5", "line 3 repeats the route of line 2"),
        ("task,step,layer,expert\na,0,0,1\nb,1,0,1", "line 3: task is 'b'"),
        ("".join(f"0,{n},0\n" for n in range(300)), "the limit is 256"),
    ],
    ids=range(10),
)
def test_a_bad_table_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=f"chat.csv: .*{message}"):
        load_trace(saved(tmp_path, text))


def test_an_archive_keeps_the_trace(tmp_path):
    trace = load_trace(EXAMPLES / "routes.csv")
    save_trace(trace, tmp_path / "saved.npz")
    assert_same(load_trace(tmp_path / "saved.npz"), trace)


def test_an_array_with_a_damaged_header_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "bad.npz", "w") as archive:
        archive.writestr("experts.npy", b"\x93NUMPY\x01\x00\x0b\x00{'shape': (")
    with pytest.raises(InputError, match="not a sound NumPy archive"):
        load_trace(tmp_path / "bad.npz")


def test_files_with_different_experts_are_joined_by_name(tmp_path):
    np.savez(tmp_path / "a.npz", experts=[[[10]], [[30]]])
    np.savez(tmp_path / "b.npz", experts=[[[20]], [[30]]])
    trace = load_trace(tmp_path / "a.npz", tmp_path / "b.npz")
    assert (trace.experts.ravel().tolist(), trace.tasks) == ([0, 2, 1, 2], ["a", "b"])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"experts": [0, 1]}, "of shape"),
        ({"experts": np.array([None])}, "pickle"),
        ({"weights": [[[np.nan]], [[1]]]}, "finite"),
        ({"offsets": [0, 5]}, "offsets"),
        ({"expert_count": 1}, "names expert 1"),
        ({"format": 2}, "format 2"),
    ],
)
def test_a_bad_archive_is_refused_with_the_cause(tmp_path, arrays, message):
    np.savez(tmp_path / "bad.npz", **{"experts": [[[0]], [[1]]]} | arrays)
    with pytest.raises(InputError, match=message):
        load_trace(tmp_path / "bad.npz")


@pytest.mark.parametrize(
    "text",
    [
        "TIMESTAMP,ContextTokens,GeneratedTokens\n2023-11-16 18:17:03.97,4808,10\n11/16/23,110,27",
        "16.11.2023;4.808;10\n16.11.2023;110;27\n",
        'output_tokens,input_tokens\n10,"4,808"\n27,110\n',
        "4808 10\n110 27\n",
        "4808.000 10\n110.000 27\n",
    ],
)
def test_lengths_read_the_same_however_they_are_saved(tmp_path, text):
    assert load_lengths(saved(tmp_path, text)) == [Lengths("", 4808, 10), Lengths("", 110, 27)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("193.000,10\n110.000,27\n", "line 1: prompt_tokens is '193.000', which could"),
        ("193,10\n#N/A,20\n110,27\n", "line 2: prompt_tokens is '#N/A'"),
    ],
)
def test_doubtful_lengths_are_neither_guessed_nor_dropped(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load_lengths(saved(tmp_path, text))


def test_a_task_is_one_however_its_accents_are_encoded(tmp_path):
    text = "task,step,layer,expert\ncaf\u00e9,0,0,1\ncafe\u0301,1,0,1\n"
    assert load_trace(saved(tmp_path, text)).tasks == ["caf\u00e9"]
