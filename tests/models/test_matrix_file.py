import contextlib
import random

import numpy as np
import pytest

from swot.models.errors import InputError
from swot.models.files import load_matrix

MATRIX = [[0, 4000, 8_000_000], [0, 0, 0], [12, 16, 0]]
FORMS = {
    "plain": "0,4000,8000000\n0,0,0\n12,16,0",
    "windows": "\ufeff0;4000;8000000\r\n0;0;0\r\n12;16;0\r\n;;\r\n",
    "tabs": "0\t4000\t8000000\n\n0\t0\t0\n12\t16\t0\n",
    "aligned": "   0  4000  8000000\n   0     0        0\n  12    16        0\n",
    "savetxt": "# made by hand, today\n0.0e+00 4.0e+03 8.0e+06\n0 0 0\n1.2e+01 1.6e+01 0\n",
    "titled": "Traffic, layer three\n3 nodes of ours,,\n\n0,4000,8000000\n0,0,0\n12,16,0\nThe end",
    "pandas": ",0,1,2\n0,0,4000,8000000\n1,0,0,0\n2,12,16,0\n",
    "float labels": ",0,1,2\n0.0,0,4000,8000000\n1.0,0,0,0\n2.0,12,16,0\n",
    "pandas without index": "0,1,2\n0,4000,8000000\n0,0,0\n12,16,0\n",
    "numbered from one": "from\\to,1,2,3\n1,0,4000,8000000\n2,0,0,0\n3,12,16,0\n",
    "named": "src,a,b,c\na,0,4000,8000000\nb,0,0,0\nc,12,16,0\n",
    "blanks for zero": ",a,b,c\na,,4000,8000000\nb,,,\nc,12,16,\n",
    "margins": ",,,,\n,0,4000,8000000,\n,0,0,0,\n,12,16,0,\n",
    "units": "Sent (MB and less)\n0, 4 kB, 8 MB\n0, 0, 0\n12 B, 16, 0\n",
    "grouped by commas": '0,"4,000","8,000,000"\n0,0,0\n12,16,0\n',
    "grouped by points": "0;4.000;8.000.000\n0;0;0\n12;16;0\n",
}


@pytest.fixture
def read(tmp_path):
    def from_text(text):
        (tmp_path / "m.csv").write_bytes(text.encode())
        return load_matrix(tmp_path / "m.csv")

    return from_text


@pytest.mark.parametrize("form", FORMS)
def test_a_matrix_as_people_save_it(form, read):
    assert read(FORMS[form]) == MATRIX


def test_data_that_looks_like_labels_is_kept(read):
    assert read("0,1,2\n1,0,3\n2,3,0") == [[0, 1, 2], [1, 0, 3], [2, 3, 0]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rows"),
        ("0,4,8\n4,0,8", "2 rows and 3 columns"),
        ("0,4,8\n4,0\n4,8,0", "line 2 has 2 cells"),
        ("0,4\n\n4,n/a", "line 3, value 2: cannot read 'n/a'"),
        ("0,4\n#DIV/0!,0", "line 2, value 1: cannot read"),
        ("0,-4\n4,0", "negative"),
        ("0,0.5\n4,0", "whole number"),
        ("0;4.000\n8.000;0", "ambiguous"),
        ("0;4,5\n8,5;0", "ambiguous"),
        ("Traffic in MB\n0,4\n4,0", "line 1 speaks of 'mb'"),
        (",b,a\na,4,0\nb,0,8", "another order"),
        ("0,4,8\n" * 10**6, "limit of 1024"),
        (("0," * 1025 + "\n") * 2, "limit of 1024"),
    ],
    ids=lambda value: value[:25],
)
def test_a_doubtful_matrix_is_refused(text, cause, read):
    with pytest.raises(InputError, match=f"m.csv: .*{cause}"):
        read(text)


def test_any_text_is_refused_or_gives_a_square(read):
    generator = random.Random(3)
    for _ in range(1500):
        text = "".join(generator.choices('014a,,,; \n\n"#.', k=generator.randint(1, 16)))
        with contextlib.suppress(InputError):
            matrix = read(text)
            assert {len(row) for row in matrix} == {len(matrix)}


@pytest.mark.parametrize("dtype", ["i8", ">u4", "f4"])
def test_arrays(dtype, tmp_path):
    np.save(tmp_path / "m.npy", np.asfortranarray(MATRIX, dtype))
    assert load_matrix(tmp_path / "m.npy") == MATRIX


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.array([[{}, {}], [{}, {}]]), "not a .npy file of numbers"),
        (np.zeros(4), "not a matrix"),
        (np.zeros((2, 2), bool), "not a matrix"),
        (np.zeros((2, 3)), "2 rows and 3 columns"),
        (np.array([[0, np.nan], [0, 0]]), r"\[0\]\[1\] is nan"),
        (np.array([[0, 0], [-4, 0]]), r"\[1\]\[0\] is -4"),
        (np.array([[0, 0.5], [0, 0]]), "no count of bytes"),
    ],
)
def test_a_wrong_array_is_refused_and_never_unpickled(array, cause, tmp_path):
    np.save(tmp_path / "m.npy", array)
    with pytest.raises(InputError, match=cause):
        load_matrix(tmp_path / "m.npy")
