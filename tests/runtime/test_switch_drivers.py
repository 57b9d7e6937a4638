"""The Polatis driver against a mock of its RESTCONF interface, and the two exports."""

import asyncio
import base64
import json
import logging
import re
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from runtime_support import Cluster, allreduce, solved

import swot
from swot.models.errors import InputError
from swot.models.wiring import Cable, Wiring
from swot.runtime.control.switching import Switching
from swot.runtime.drivers.exports import polatis_scpi, sonic_tables
from swot.runtime.drivers.polatis import PolatisDriver
from swot.runtime.drivers.registry import open_drivers
from swot.runtime.emulator.emulate import emulated_plans
from swot.runtime.emulator.fabric import DARK, EmulatedFabric
from swot.runtime.errors import SwitchError

PASSWORD = "do-not-log-this"
CONTAINER = "optical-switch:cross-connects"
XOR_2, XOR_1 = {1: 13, 2: 14, 3: 11, 4: 12}, {1: 12, 2: 11, 3: 14, 4: 13}


class Polatis(BaseHTTPRequestHandler):
    """Takes what the YANG model allows: a list `pair`, keyed by `ingress`, of ports 1 to 65535."""

    def do_PUT(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        pairs = body[CONTAINER]["pair"]
        valid = (
            self.headers["Content-Type"] == "application/yang-data+json"
            and all(pair.keys() == {"ingress", "egress"} for pair in pairs)
            and all(type(port) is int and 0 < port < 2**16 for p in pairs for port in p.values())
            and len({pair["ingress"] for pair in pairs}) == len(pairs)
        )
        if self._admit():
            if (status := self.server.status if valid else 400) == 204:
                self.server.pairs = pairs[: self.server.keeps]
                self.server.on_change({pair["ingress"]: pair["egress"] for pair in pairs})
            self._answer(status)

    def do_GET(self):
        if self._admit():
            self._answer(200, json.dumps({CONTAINER: {"pair": self.server.pairs}}))

    def _admit(self):
        expected = "Basic " + base64.b64encode(f"admin:{PASSWORD}".encode()).decode()
        if self.path != f"/api/data/{CONTAINER}":
            return not self._answer(404)
        return self.headers["Authorization"] == expected or not self._answer(401, str(self.headers))

    def _answer(self, status, text=""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())
        return status

    def log_message(self, *_):
        pass


@pytest.fixture
def polatis(monkeypatch):
    monkeypatch.setenv("SWOT_POLATIS_USER", "admin")
    monkeypatch.setenv("SWOT_POLATIS_PASSWORD", PASSWORD)
    with ThreadingHTTPServer(("127.0.0.1", 0), Polatis) as server:
        server.pairs, server.status, server.keeps = [], 204, None
        server.on_change = lambda pairs: None
        server.address = f"polatis:http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def plan_with(first_egress):
    steps = [{"circuit": {"shift": 1, "stride": s, "radix": 2}, "size": 100} for s in (2, 1)]
    schedule = solved(4, [{"kind": "custom", "steps": steps}], switches=1)
    if first_egress is None:
        return swot.controller_plan(schedule)
    cables = [
        Cable(
            node=n, switch=0, host=f"h{n}", interface="eth1", ingress=n + 1, egress=n + first_egress
        )
        for n in range(4)
    ]
    return swot.controller_plan(schedule, Wiring(cables=cables))


def install(plan, address):
    async def run():
        [driver] = open_drivers(plan, [address])
        try:
            await Switching(plan, 0, driver, timeout_s=10).prepare()
        finally:
            await driver.close()

    asyncio.run(run())


def test_polatis_gets_the_first_circuit_in_its_own_port_numbers(polatis, caplog):
    with caplog.at_level(logging.DEBUG):
        install(plan_with(11), polatis.address)
    assert {pair["ingress"]: pair["egress"] for pair in polatis.pairs} == XOR_2
    assert "PUT" in caplog.text
    assert PASSWORD not in caplog.text
    assert base64.b64encode(f"admin:{PASSWORD}".encode()).decode() not in caplog.text


def test_a_run_goes_through_restconf_to_an_emulated_switch(polatis, tmp_path):
    def driver(folder, index, switch):
        polatis.on_change = EmulatedFabric(folder, as_driver=True).switches[index].connect
        return PolatisDriver(polatis.address.removeprefix("polatis:"), index, switch)

    call = {"kind": "allreduce", "size": 800, "dtype": "int64", "algorithm": "halving_doubling"}
    cluster = Cluster(solved(4, [call], switches=1), tmp_path, driver=driver)
    granted = cluster.run(lambda shim: [allreduce(shim, (0, 1, 2, 3), 100) for _ in range(2)])
    assert granted == [[True, True]] * 4
    assert cluster.served.result().settings_made == 5


def test_a_switch_that_is_slow_to_begin_is_still_given_its_whole_dark_time(polatis, tmp_path):
    call = {"kind": "allreduce", "size": 8}
    schedule = solved(2, [call], switches=1, link_up="200 ms")
    EmulatedFabric.create(tmp_path, schedule.job.fabric, time_scale=1)
    [switch] = EmulatedFabric(tmp_path, as_driver=True).switches
    polatis.on_change = lambda pairs: (time.sleep(0.2), switch.connect(pairs))
    install(emulated_plans(schedule).controller, polatis.address)
    assert switch.light(0, 1) != DARK


def test_a_refusal_names_the_switch(polatis):
    polatis.status = 409
    with pytest.raises(SwitchError, match="switch 0, setting 0: it refused PUT with HTTP 409"):
        install(plan_with(11), polatis.address)


def test_what_was_set_is_read_back(polatis):
    polatis.keeps = 3
    with pytest.raises(SwitchError, match="joins port 4 to nothing, not to 12"):
        install(plan_with(11), polatis.address)


def test_an_error_page_that_echoes_the_credentials_is_not_repeated(polatis, monkeypatch):
    monkeypatch.setenv("SWOT_POLATIS_PASSWORD_0", "mistyped")
    with pytest.raises(SwitchError, match=r"HTTP 401 Unauthorized$"):
        install(plan_with(11), polatis.address)


@pytest.mark.parametrize(
    ("first_egress", "addresses", "cause"),
    [
        (11, [], "give as many addresses"),
        (11, ["polatis"], "DRIVER:ADDRESS"),
        (11, ["polaris:http://127.0.0.1:1"], "did you mean 'polatis'"),
        (11, ["polatis:127.0.0.1"], "like polatis:http://HOST:8008"),
        (11, [f"polatis:http://admin:{PASSWORD}@127.0.0.1:1"], "put credentials in"),
        (11, ["polatis:http://127.0.0.1:1"], "set SWOT_POLATIS_USER"),
        (1, ["polatis:http://127.0.0.1:1"], "egress N\\+1 to 2N"),
        (None, ["polatis:http://127.0.0.1:1"], "needs a plan with wiring"),
    ],
)
def test_a_driver_assumes_no_address_credential_or_port(
    first_egress, addresses, cause, monkeypatch
):
    monkeypatch.delenv("SWOT_POLATIS_USER", raising=False)
    with pytest.raises(InputError, match=cause) as raised:
        open_drivers(plan_with(first_egress), addresses)
    assert PASSWORD not in str(raised.value)


def test_scpi_has_one_command_for_each_setting():
    lines = polatis_scpi(plan_with(11)).splitlines()
    assert lines[1:] == [
        "# switch 0, setting 0: at once",
        ":oxc:swit:conn:only (@1,2,3,4),(@13,14,11,12);*opc?",
        "# switch 0, setting 1: after pieces 0",
        ":oxc:swit:conn:only (@1,2,3,4),(@12,11,14,13);*opc?",
    ]
    assert "(@1,2,3,4),(@7,8,5,6)" in polatis_scpi(plan_with(None))


def test_sonic_tables_free_each_port_before_it_is_used_again():
    [switch] = json.loads(sonic_tables(plan_with(11)))["switches"]
    table = {}
    for setting, pairs in zip(switch["settings"] * 2, (XOR_2, XOR_1) * 2, strict=True):
        table = {key: own for key, own in table.items() if key not in setting["remove"]}
        table |= setting["config_db"]["OCS_CROSS_CONNECT"]
        assert all(key == f"{own['a_side']}-{own['b_side']}" for key, own in table.items())
        ports = [re.fullmatch(r"(\d+)A-(\d+)B", key).groups() for key in table]
        assert sorted((int(a), int(b)) for a, b in ports) == sorted(pairs.items())
