import gzip

import numpy as np
import pytest

from swot import InputError

pytest.importorskip("mtkahypar")
from swot.workloads.graphs import lines as text_lines
from swot.workloads.graphs.edges import Edges, adjacency
from swot.workloads.graphs.reader import read_edges
from swot.workloads.graphs.vertex_list import read_vertices

DAY = 86_400


@pytest.fixture
def saved(tmp_path):
    def save(text, name="edges.csv"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return save


def pairs(edges):
    ends = edges.ids[edges.sources].tolist(), edges.ids[edges.targets].tolist()
    return list(zip(*ends, strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "10,2\n2,7000\n7000,10\n",
        "\ufeffSource;Target\r\n10;2\r\n\r\n2;7000\r\n;\r\n7000;10",
        "# FromNodeId\tToNodeId\n10\t2\n2\t7000\n7000\t10\n",
        "% sym unweighted\n10  2 1\n 2 7000 1\n7000 10 1  # last\n",
        "My graph\nsaved today\n\nfoo,bar\n10,2\n2,7000\n7000,10\n",
        "My graph,\n,\nnode_1,node_2\n10,2\n2,7000\nnode_1,node_2\n7000,10\n",
        ",a,b\n0,10,2\n1,2,7000\n2,7000,10\n",
        "weight,dst,src\n1,2,10\n1,7000,2\n1,10,7000\n",
        '"10.0","2.0"\n"2","7,000"\n"7,000","10"\n',
        "1.00e+01 2.00e+00\n2.00e+00 7.00e+03\n7.00e+03 1.00e+01\n",
        "1E+01,2E+00\n2,7E+03\n7E+03,10\n",
        "10;2\n2;7\u00a0000\n7\u202f000;\uff11\uff10\n",
        "10 2 {}\n2 7000 {'weight': 3, 'a': 1}\n7000 10 {}\n",
    ],
)
def test_spellings_of_one_graph(saved, text):
    edges = read_edges(saved(text))
    assert pairs(edges) == [(10, 2), (2, 7000), (7000, 10)]
    assert edges.ids.tolist() == [2, 10, 7000]


def test_the_other_ids_show_what_a_point_is(saved):
    assert pairs(read_edges(saved("1;1.000\n2.430;7\n"))) == [(1, 1000), (2430, 7)]
    assert pairs(read_edges(saved("1.000;2.000\n2.000;7.000\n"))) == [(1, 2), (2, 7)]
    addresses = [("192.168.100.101", "192.168.100.102")] * 2
    assert pairs(read_edges(saved("\n".join(map(",".join, addresses))))) == addresses


@pytest.mark.parametrize("cell", ["about 3", "3?", "3.5"])
def test_a_spoilt_number_is_not_taken_for_a_new_vertex(saved, cell):
    chain = "".join(f"{n},{n + 1}\n" for n in range(20))
    with pytest.raises(InputError, match=r"line 21: .* stands where a vertex's number"):
        read_edges(saved(f"{chain}5,{cell}\n{chain}"))


@pytest.mark.parametrize("header", ["", "from,to\n", "Friends\nUser 1,User 2\n"])
def test_text_ids(saved, header):
    edges = read_edges(saved(header + "ann,bo\nbo,007\nNA,7\n7,ann\n"))
    assert pairs(edges) == [("ann", "bo"), ("bo", "007"), ("NA", "7"), ("7", "ann")]


@pytest.mark.parametrize(
    "times",
    [
        ("0", "86400", "1728000"),
        ("2024-01-01", "2024-01-02T01:00:00+01:00", "2024-01-21 00:00"),
        ("01/01/2024", "02/01/2024", "21/01/2024"),
        ("1/1/24", "1/2/24", "1/21/24"),
        ("01.01.2024", "02.01.2024", "21.01.2024"),
        ("Jan 1, 2024", "2 January 2024", "21-Jan-2024"),
        ("20240101", "20240102", "20240121"),
        ("0,5", "86.400,5", "1.728.000,5"),
        ("0", "86,400", "1,728,000"),
        ("0", "86.400", "1.728.000"),
    ],
)
def test_spellings_of_times(saved, times):
    text = "".join(f"{n};{n + 1};{time}\n" for n, time in enumerate(times))
    read = read_edges(saved(text), timed=True).times
    assert (read - read[0]).tolist() == [0, DAY, 20 * DAY]


def test_a_space_may_part_both_columns_and_clock(saved):
    path = saved("1 2 2024-01-01 10:00:00\n2 3 2024-01-01 10:00:30\n")
    assert np.diff(read_edges(path, timed=True).times).tolist() == [30]


def test_the_time_column_is_found_by_name_or_look_or_choice(saved):
    for text, columns in (
        ("time,weight,src,dst\n5,1,1,2\n9,1,2,3\n", None),
        ("1 2 1 1082040965\n2 3 1 1082040969\n", None),
        ("5 1 1 2\n9 1 2 3\n", (3, 4, 1)),
        ("x,y,z\n5,a,b\n9,b,c\n", ("y", "z", "x")),
    ):
        edges = read_edges(saved(text), timed=True, columns=columns)
        assert (edges.sources.tolist(), np.diff(edges.times).tolist()) == ([0, 1], [4])


def test_ambiguous_dates_need_their_order(saved):
    path = saved("1,2,01/02/2024\n2,3,02/02/2024\n")
    with pytest.raises(InputError, match="--dates day-first"):
        read_edges(path, timed=True)
    assert np.diff(read_edges(path, timed=True, dates="day-first").times) == DAY
    assert np.diff(read_edges(path, timed=True, dates="month-first").times) == 31 * DAY


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no edges"),
        ("src,dst,time\n", "no edges"),
        ("1\n2\n3\n", "two columns"),
        ("1,2\n2,3\n", "no column of times"),
        ("src,dst,weight\n1,2,3\n2,3,4\n", "no column of times"),
        ("1,2,3,4\n2,3,4,5\n", "--columns 1,2,4"),
        ("1,2,3\n2,3\n3,4,5\n", "line 2 has 2 cells"),
        ("1,2\n2,3,4\n3,4,5\n", "line 1 has 2 cells"),
        ("1,2,3\n2,3,4,5\n3,4,5\n", "line 2 has 4 cells"),
        ("1,2,3\n2,,4\n3,4,5\n", "line 2 has no target"),
        ("1,2,3\nNaN,3,4\n3,4,5\n", "line 2: 'NaN' stands where"),
        ("1,2,3\n2,3,soon\n3,4,5\n", "line 2: cannot read 'soon'"),
        ("1,2,3\n2,3,inf\n3,4,5\n", "line 2: cannot read 'inf'"),
        ("1,2,13/01/2024\n2,3,01/13/2024\n", "different orders"),
        (b"\xff\xfe1\x00", "UTF-8"),
    ],
)
def test_faults_are_named(saved, text, cause):
    with pytest.raises(InputError, match=f"edges.csv: .*{cause}"):
        read_edges(saved(text), timed=True)


def test_chunks_read_alike_on_the_quick_and_the_careful_path(saved, monkeypatch):
    monkeypatch.setattr(text_lines, "_CHUNK_CHARACTERS", 200)
    monkeypatch.setattr(text_lines, "_FIRST_CHUNK_CHARACTERS", 200)
    rows = np.random.default_rng(0).integers(1, 50, (300, 3)).astype(str).tolist()
    rows[150][0], rows[250][1] = "007", "ann"
    lines = [",".join(row) for row in rows]
    edges = read_edges(saved("\n".join(["u,v,t", *lines])), timed=True)
    assert pairs(edges) == [tuple(row[:2]) for row in rows]
    assert edges.times.tolist() == [float(row[2]) for row in rows]
    lines[200] = "4,,5"
    with pytest.raises(InputError, match="line 201 has no target"):
        read_edges(saved("\n".join(lines)), timed=True)


def test_comments_may_outlast_the_first_chunk(saved):
    assert pairs(read_edges(saved("# licence\n" * 5000 + "1 2\n2 3\n"))) == [(1, 2), (2, 3)]


def test_gzip(saved):
    packed = gzip.compress(b"1 2\n2 3\n")
    assert pairs(read_edges(saved(packed, "edges.txt.gz"))) == [(1, 2), (2, 3)]
    with pytest.raises(InputError, match="damaged"):
        read_edges(saved(packed[:-9], "cut.gz"))


@pytest.mark.parametrize(
    "text",
    [
        "id\n7000\n\n# more\n2\n2\n",
        "7,000\n2.0\n",
        "sep=,\nSeeds of run 2\n\nnode_id\n7000\n2\n",
        "id,note\n7000,checked\n2,\n",
        ",user\n10,7000\n11,2\n",
    ],
)
def test_spellings_of_a_vertex_list(saved, text):
    edges = read_edges(saved("10,2\n2,7000\n"))
    assert read_vertices(saved(text, "t.txt"), edges).tolist() == [0, 2]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("3\n2\n", "line 1: no edge has the vertex '3'"),
        ("ann\nbo\n2\n", "line 2: no edge has the vertex 'bo'"),
        ("10,2\n2,7000\n", "line 1: .* one id on each line"),
        ("id,set\n2,train\n10,test\n", "line 2: 'train' suggests that only some rows train"),
        ("id\n", "lists no vertices"),
    ],
)
def test_faults_in_a_vertex_list_are_named(saved, text, cause):
    edges = read_edges(saved("10,2\n2,7000\n"))
    with pytest.raises(InputError, match=cause):
        read_vertices(saved(text, "t.txt"), edges)


def test_repeats_and_self_loops_leave_the_graph():
    edges = Edges.of([0, 1, 0, 2], [1, 0, 1, 2], vertices=4)
    graph = adjacency(edges.sources, edges.targets, len(edges.ids))
    assert graph.shape == (4, 4)
    assert dict(graph.todok().items()) == {(0, 1): 1, (1, 0): 1}


@pytest.mark.parametrize(
    "ends", [([0], [1, 2]), ([0], [-1]), ([0.5], [1]), ([], []), ([0], [2**40])]
)
def test_bad_arrays_are_refused(ends):
    with pytest.raises(InputError):
        Edges.of(*ends)
