import numpy as np
import pytest
from pydantic import ValidationError

from swot.models.symmetry import Digit, Symmetry
from swot.models.table import Table


@pytest.mark.parametrize(("largest", "width"), [(127, 1), (128, 2), (2**15, 4), (2**31, 8)])
def test_a_table_is_as_narrow_as_its_values_allow(largest, width):
    values = np.array([[-1, 0], [largest, 5]])
    table = Table.model_validate_json(Table.of(values).model_dump_json())
    assert table.width == width
    assert table.unpack().tolist() == values.tolist()


@pytest.mark.parametrize(
    "change", [{"data": "AAAA"}, {"data": "A"}, {"shape": (3,)}, {"shape": (5,)}, {"width": 2}]
)
def test_a_damaged_table_is_refused(change):
    with pytest.raises(ValueError):
        Table.of(np.arange(4)).model_copy(update=change).unpack()


def test_a_table_cannot_claim_more_cells_than_the_limit():
    with pytest.raises(ValidationError, match="limit"):
        Table(shape=(2**20, 2**20), width=1, data="")


@pytest.mark.parametrize(
    "digits", [[(6, 1)], [(2, 1), (3, 1), (2, 1)], [(7, 1), (3, 2)], [(2, 1), (5, 1), (4, 2)]]
)
def test_a_symmetry_is_a_group(digits):
    group = Symmetry(digits=[Digit(radix=radix, twist=twist) for radix, twist in digits])
    a, b, c = np.indices([group.order] * 3)
    assert (group.times(group.times(a, b), c) == group.times(a, group.times(b, c))).all()
    assert (group.times(0, a) == a).all()
    assert not group.times(a, group.inverse(a)).any()


def test_a_twist_that_gives_no_group_is_refused():
    with pytest.raises(ValidationError, match="does not give a group"):
        Symmetry(digits=[Digit(radix=7), Digit(radix=3, twist=3)])
