import json

import pytest

from swot.models.errors import InputError
from swot.models.fabric import Fabric
from swot.models.files import load_wiring
from swot.models.wiring import Wiring

HEADER = "node,switch,host,interface,ingress,egress\n"
TABLE = HEADER + "0,0,a,eth0,1,3\n1,0,b,eth0,2,4\n"
CABLES = [
    {"node": 0, "switch": 0, "host": "a", "interface": "eth0", "ingress": 1, "egress": 3},
    {"node": 1, "switch": 0, "host": "b", "interface": "eth0", "ingress": 2, "egress": 4},
]
FORMS = {
    "plain.csv": TABLE,
    "saved.csv": "\ufeffHall 2\r\n\r\nHost;Note;Node;Switch;Egress;Ingress;Interface\r\n"
    "a;new, spare;0;0;3;1;eth0\r\n;;;;;;\r\nb;;1;0;4;2;eth0\r\n",
    "aligned.txt": TABLE.replace(",", "   "),
    "list.json": json.dumps(CABLES),
    "object.yaml": "cables:\n" + "".join(f"  - {cable}\n" for cable in CABLES),
}


@pytest.mark.parametrize("name", FORMS)
def test_wiring_as_people_save_it(name, tmp_path):
    (tmp_path / name).write_bytes(FORMS[name].encode())
    assert load_wiring(tmp_path / name) == Wiring(cables=CABLES)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        (TABLE.replace("egress", "out"), "no column 'egress'"),
        (TABLE.replace("egress", "egress,host"), "two columns 'host'"),
        (TABLE + "2,0,c,eth0,5", "line 4: egress: is required"),
        (TABLE + "2,0,c,eth0,5,6,7", "line 4 has more cells"),
        (TABLE + "2,0,c,eth\x1b0,5,6", "line 4: interface: must hold no .* control character"),
        (TABLE + "#REF!,0,c,eth0,5,6", "line 4: node"),
        (TABLE + "2,0,c,eth0,5,4", "switch 0 has two cables for egress 4"),
        (TABLE + "1,1,c,eth1,1,2", "node 1 is on b and c"),
    ],
    ids=lambda value: value[-20:],
)
def test_wrong_wiring_is_refused(text, cause, tmp_path):
    (tmp_path / "w.csv").write_text(text)
    with pytest.raises(InputError, match=f"w.csv: .*{cause}"):
        load_wiring(tmp_path / "w.csv")


def test_wiring_must_cover_just_the_ports_that_work():
    def check(**fields):
        fabric = {"nodes": 2, "switches": 1, "bandwidth": "1G", "reconfiguration": 0} | fields
        Wiring(cables=CABLES).check_against(Fabric.model_validate(fabric))

    check(switches=2, failed=[1])
    with pytest.raises(InputError, match="no cable joins node 0 to switch 1"):
        check(switches=2)
    with pytest.raises(InputError, match="does not attach node 1 to switch 0"):
        check(attached=[0])
