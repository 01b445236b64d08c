"""Nodes that fail a real check, are repaired by a real command, and return or are held."""

from datetime import datetime

import pytest

from harness import wait_until


class Ward:
    """A server whose check fails for each node that has a file in `sick`, and whose repair removes that file."""

    def __init__(self, sandbox, serve, nodes=1, repair=None, **settings):
        self.folder = sandbox.home() / "ward"
        (self.folder / "sick").mkdir(parents=True)
        settings["check"] = f"cd {self.folder}; echo {{node}} >>checked; ! cat sick/{{node}} 2>/dev/null"
        if repair:
            settings["repair"] = f'cd {self.folder}; echo "{{node}} $BURSAR_REASON" >>repaired; {repair}'
        lines = "".join(f"  {key}: '{value}'\n" for key, value in {"interval": "1s", **settings}.items())
        self.server = serve(nodes=nodes, config=f"health:\n{lines}")

    def fail(self, name):
        (self.folder / "sick" / name).write_text("the link is down\n")

    def mend(self, name):
        (self.folder / "sick" / name).unlink()

    def lines(self, file):
        return (self.folder / file).read_text().splitlines() if (self.folder / file).exists() else []

    def nodes(self):
        return {node["name"]: node for node in self.server.api("GET", "/v1/nodes").json()["items"]}

    def wait_for(self, name, state):
        return wait_until(lambda: node if (node := self.nodes()[name])["state"] == state else None, f"{name} {state}")

    def warnings(self):
        return " ".join(self.server.json("status")["warnings"])

    def repairs(self):
        return self.server.api("GET", "/v1/measures").json()["repairs"]


def test_a_node_goes_from_a_failed_check_to_back_in_service_with_no_person(sandbox, serve):
    ward = Ward(sandbox, serve, repair="until [ -e done ]; do sleep 0.05; done; rm sick/{node}")
    job = ward.server.submit("--min-runtime", "2s", sh="sleep 600")
    ward.server.wait_for(job, "running")
    ward.fail("node1")

    node = ward.wait_for("node1", "repairing")
    assert (node["drain"]["source"], node["jobs"]) == ("health_check", [])
    assert "the link is down" in ward.server.bursar("nodes").out
    assert "repair" in ward.server.mistake("undrain", "node1")
    (ward.folder / "done").touch()

    first, _ = ward.server.wait_for(job, "running", runs=2)["runs"]
    assert datetime.fromisoformat(first["stop"]["at"]) >= datetime.fromisoformat(first["protected_until"])
    (repair,) = ward.lines("repaired")
    assert repair.startswith("node1 ")
    assert "the link is down" in repair
    assert ward.repairs() == {"automatic": 1, "by_person": 0}


def test_a_node_that_repairs_do_not_mend_is_held_for_a_person(sandbox, serve):
    ward = Ward(sandbox, serve, repair="true", repair_wait="0s")
    ward.fail("node1")
    assert ward.wait_for("node1", "held")["health"]["repairs"] == len(ward.lines("repaired")) == 2
    assert "bursar undrain node1" in ward.warnings()

    ward.mend("node1")
    ward.server.restart()
    wait_until(lambda: ward.nodes()["node1"]["health"]["ok"], "the check to pass")
    assert ward.nodes()["node1"]["state"] == "held"

    assert ward.server.json("undrain", "node1")["state"] == "up"
    assert ward.repairs() == {"automatic": 0, "by_person": 1}


def test_a_node_that_fails_again_and_again_is_held_for_a_person(sandbox, serve):
    ward = Ward(sandbox, serve, repair="rm sick/{node}", max_faults=2)
    ward.fail("node1")
    wait_until(lambda: ward.repairs()["automatic"] == 1, "the first repair")
    ward.fail("node1")
    ward.wait_for("node1", "held")
    assert len(ward.lines("repaired")) == 1


def test_good_nodes_return_drained_ones_stay_out_and_a_mass_failure_is_limited(sandbox, serve):
    ward = Ward(sandbox, serve, nodes=10)
    ward.server.bursar("drain", "node1")
    job = ward.server.submit("--min-runtime", "2s", sh="sleep 600")
    (second,) = ward.server.wait_for(job, "running")["run"]["nodes"]

    ward.fail(second)
    ward.wait_for(second, "drained")
    run = ward.server.job(job)["runs"][0]
    assert datetime.fromisoformat(run["stop"]["at"]) >= datetime.fromisoformat(run["protected_until"])
    ward.mend(second)
    ward.wait_for(second, "up")
    assert ward.nodes()["node1"]["state"] == "drained"

    for name in ward.nodes():
        ward.fail(name)
    wait_until(lambda: not any(node["health"]["ok"] for node in ward.nodes().values()), "every check to fail")
    sources = sorted(node["drain"]["source"] for node in ward.nodes().values() if node["drain"])
    assert sources == ["health_check", "health_check", "operator"]
    assert "mass failure on main: health.max_drained keeps 7 nodes in service" in ward.warnings()
    assert 'bursar_nodes_failing_in_service{cluster="main"} 7\n' in ward.server.api("GET", "/metrics").text

    for name in ward.nodes():
        ward.mend(name)
    wait_until(lambda: [name for name, node in ward.nodes().items() if node["drain"]] == ["node1"], "nodes to return")


def test_a_check_that_hangs_has_failed(serve):
    server = serve(config="health: {check: [sleep, '600'], check_timeout: 1s}")
    drain = wait_until(lambda: server.json("nodes")[0]["drain"], "the node to be drained")
    assert "timed out" in drain["reason"]


@pytest.mark.parametrize(
    ("setting", "complaint"),
    [
        ("check: [/no/such/check]", "not a program"),
        ("interval: 0s", "at least 1s"),
        ("max_drained: 120%", "max_drained"),
        ("fatal_xids: [79, many]", "fatal_xids"),
    ],
)
def test_bad_settings_are_refused_with_their_line(sandbox, setting, complaint):
    file = sandbox.write("bad.yaml", f"health:\n  {setting}\n")
    line = sandbox.bursar("serve", "--state", "state", "--config", file, check=False).mistake()
    assert "bad.yaml:2" in line
    assert complaint in line
