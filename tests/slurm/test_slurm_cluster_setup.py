"""`bursar cluster` on hosts in namespaces, with the commands of docs/cluster.md."""

import re
import shutil

import pytest

from harness import REPOSITORY, wait_until
from slurm_hosts import Network

MANUAL = dict(re.findall(r"<!-- (.*?) -->\n```sh\n(.*?)```", (REPOSITORY / "docs/cluster.md").read_text(), re.DOTALL))
NOTHING = "There is nothing to change."


@pytest.fixture
def network(slurm_is_installed, sandbox):
    made = Network(sandbox)
    yield made
    made.close()


def as_root(host, commands, **options):
    return host.run(commands.replace("sudo ", ""), **options)


def join_line(printed):
    return re.search(r"^sudo bursar cluster join .*", printed.out, re.MULTILINE)[0]


def job_in(host, job, state, runs=1):
    def reached():
        shown = host.run(f"bursar show {job} --json").json()
        assert shown["state"] not in ("failed", "cancelled"), shown
        return shown if shown["state"] == state and sum(run["started"] for run in shown["runs"]) >= runs else None

    return wait_until(reached, f"job {job} to be {state}")


def wait_for_log(host, job, text):
    return wait_until(lambda: text in host.run(f"bursar logs {job}").out, f"{text!r} from job {job}")


def nodes(host):
    return {node["name"]: (node["gpus"], node["gpu_type"]) for node in host.run("bursar nodes --json").json()}


def used_by_lab(host):
    return host.run("bursar budget show lab --json").json()[0]["used_gpu_seconds"]


def serve_locally(host):
    """The package's service as a lab would have had it, with a budget, jobs that have ended and one that waits."""
    with host.path("/etc/bursar/bursar.yaml").open("a") as config:
        config.write("local:\n  confine_devices: false\naccess:\n  administrators: [ana]\n  listen: 127.0.0.1:8470\n")
    host.run("systemctl enable --now bursar")
    wait_until(lambda: host.run("bursar status", check=False).code == 0, "the local server")
    host.run("bursar budget set lab --share 1 && bursar run --gpus 1 -- true", user="ana")
    job_in(host, host.run("bursar submit --gpus 1 -- sleep 600", user="ana").out.strip(), "running")
    assert "1 job under way, such as job 2" in host.run("bursar cluster init", check=False).mistake()
    host.run("bursar cancel 2 && { bursar wait 2 || true; }", user="ana")
    host.run("bursar drain ws1 && bursar submit --gpus 1 -- true", user="ana")


def test_three_machines_go_from_init_and_join_to_a_job_that_is_preempted_and_resumes(network):
    ws1, ws2, ws3 = hosts = network.add("ws1", gpus=2), network.add("ws2", gpus=2), network.add("ws3")
    serve_locally(ws1)
    used = used_by_lab(ws1)
    line = join_line(as_root(ws1, MANUAL["on the first machine"]))
    assert "install --yes" in ws1.path("/var/log/apt-get.journal").read_text()
    assert ws1.run("bursar show 1 --json").json()["state"] == "completed"
    assert used_by_lab(ws1) == used > 0
    ws1.run("bursar undrain ws1 && bursar wait 3 && bursar doctor && bursar verify", user="ana")

    early = ws1.run("bursar submit --gpus 1 -- sleep 600", user="ana").out.strip()
    job_in(ws1, early, "running")
    assert "put `10.77.0.1 ws1` and `10.77.0.2 ws2` in DNS" in as_root(ws2, line).err
    for host in hosts:
        host.path("/etc/hosts").write_text("".join(f"{each.address} {each.name}\n" for each in hosts))
    assert as_root(ws3, f"{line} --logical-gpus 4 --gpu-type L4").err == ""
    assert nodes(ws3) == {"ws1": (2, "h100"), "ws2": (2, "h100"), "ws3": (4, "l4")}

    listed = ws1.path("/etc/slurm/nodes.conf")  # As if each had booted with a little more memory then.
    listed.write_text(re.sub(r"(?<=RealMemory=)\d+", lambda mib: str(int(mib[0]) + 3), listed.read_text()))
    for host, again in ((ws1, "bursar cluster init"), (ws2, line)):
        before = host.written()
        assert NOTHING in as_root(host, again).out
        assert host.written() == before
    assert len(job_in(ws1, early, "running")["runs"]) == 1
    ws1.run(f"bursar cancel {early}", user="ana")

    # From a machine that joined before the last one did.
    devices = "sh -c 'hostname; cat /dev/nvidia199 /dev/nvidia200 2>&1 | grep -c permitted || true'"
    seen = ws2.run(f"bursar run --nodes 3 --gpus 1 --gpu-type mixed -- {devices}", user="ana").out
    assert sorted(seen.split()) == ["0", "1", "1", "ws1", "ws2", "ws3"]

    examples = shutil.copytree(REPOSITORY / "examples", network.sandbox.folder / "examples")
    big = ws3.run(MANUAL["as ana"].replace("/usr/share/doc/bursar/examples", str(examples)), user="ana").out.split()[-1]
    assert job_in(ws3, big, "running")["runs"][0]["nodes"] == ["ws1", "ws2"]
    wait_for_log(ws3, big, "starting from scratch")
    assert sorted(ws2.run(MANUAL["as ben"], user="ben").out.split()) == ["ws1", "ws2"]
    assert job_in(ws3, big, "running", runs=2)["runs"][0]["stop"]["cause"] == "funded_job"
    wait_for_log(ws3, big, "resuming from step")
    assert "no stop step" not in ws1.logs()

    moved = ws3.run("bursar submit --free --gpus 1 -- sleep 600", user="ben").out.strip()
    assert job_in(ws3, moved, "running")["runs"][0]["nodes"] == ["ws3"]
    assert "ws3 is up" in ws1.run("bursar cluster leave ws3", check=False).mistake()
    as_root(ws3, MANUAL["on the last machine"])
    assert ws3.path("/etc/munge/munge.key").read_bytes() != ws1.path("/etc/munge/munge.key").read_bytes()
    assert NOTHING in as_root(ws3, MANUAL["on the last machine"]).out
    wait_until(lambda: "ws3" not in nodes(ws1), "ws3 to go")
    ws1.run(f"bursar cancel {big}", user="ana")
    assert job_in(ws1, moved, "running", runs=2)["runs"][1]["nodes"] != ["ws3"]

    as_root(ws3, f"{line} --logical-gpus 1 --gpu-type t4")
    assert ws1.run("bursar run --gpus 1 --gpu-type t4 -- hostname", user="ben").out == "ws3\n"
    ws1.run("bursar verify")


def test_each_obstacle_gets_one_line_and_nothing_is_changed(network):
    ws1, ws2 = network.add("ws1"), network.add("ws2", gpus=1)
    assert "no GPU was found" in ws1.run("bursar cluster init", check=False).mistake()
    assert "needs root" in ws1.run("bursar cluster init", user="ana", check=False).mistake()

    # The server that the README starts.
    serving = "bursar serve --logical-gpus 1 & until bursar status; do sleep 0.1; done"
    work = "bursar budget set anas --share 1; bursar token create --name planted; bursar submit --hold -- true"
    ws1.run(f"{serving}; {work}; kill $!; wait", user="ana")
    store = "sqlite3.connect('/home/ana/.local/state/bursar/bursar.db', isolation_level=None)"
    ws1.run(f"""/usr/bin/python3 -c "import sqlite3; {store}.execute('UPDATE jobs SET uid = 0')" """, user="ana")
    forged = ws1.run("bursar cluster init --logical-gpus 0", env={"SUDO_USER": "ana"}, check=False)
    assert "would not run as its owner" in forged.err
    ws1.run(f"""/usr/bin/python3 -c "import sqlite3; {store}.execute('UPDATE jobs SET uid = 2001')" """, user="ana")
    before = ws1.written()
    plan = ws1.run("bursar cluster init --logical-gpus 0 --dry-run", env={"SUDO_USER": "ana"}).out
    assert "write /etc/slurm/slurm.conf" in plan and ws1.written() == before
    line = join_line(ws1.run("bursar cluster init --logical-gpus 0", env={"SUDO_USER": "ana"}))
    assert "anas" in ws1.run("bursar budget list").out
    assert "planted" not in ws1.run("bursar token list", user="ana").out
    assert "first machine" in as_root(ws1, f"{line} --logical-gpus 1", check=False).mistake()

    def refusals(command=line):
        before = ws2.written()
        result = as_root(ws2, command, check=False)
        assert result.code != 0 and ws2.written() == before
        return result.err.splitlines()

    def refusal(command=line):
        (only,) = refusals(command)
        return only

    ws2.run("echo ClusterName=theirs >/etc/slurm/slurm.conf")
    for command in (line, "bursar cluster init"):
        assert "did not set up (/etc/slurm/slurm.conf)" in refusal(command)
    ws2.run("rm /etc/slurm/slurm.conf")

    fingerprint, token = line.split()[-2], line.split("<<<")[1]
    assert "nothing was sent" in refusal(line.replace(fingerprint, "0" * 64))
    assert "only over https" in refusal(line.replace("https", "http"))
    assert "has expired" in refusal(join_line(ws1.run("bursar cluster token --expires 1ms")))
    assert "has expired" in refusal(line.replace(token, ws1.run("bursar token create --json").json()["token"]))
    revoked = join_line(ws1.run("bursar cluster token"))
    ws1.run(f"bursar token revoke {ws1.run('bursar token list --json').json()[-1]['id']}")
    assert "has expired" in refusal(revoked)
    with_token = f"BURSAR_TOKEN={token} bursar jobs --server https://ws1:8470 --ca-file /etc/bursar/cluster.pem"
    assert "token is unknown" in ws1.run(with_token, check=False).mistake()
    assert "another machine called ws1" in refusal(f"unshare --uts bash -c 'hostname ws1; {line}'")

    old = network.sandbox.write("old/apt-cache", "#!/bin/sh\nprintf 'Package: slurmd\\nVersion: 21.08.5-2'", mode=0o755)
    assert "has Slurm 21.08" in refusal(f"PATH={old.parent}:$PATH {line}")

    ws1.run("iptables -A INPUT -p tcp --dport 8470 -j REJECT")
    assert "cannot reach TCP port 8470 of 10.77.0.1" in refusal()
    ws1.run("iptables -R INPUT 1 -p tcp --dport 6817 -j REJECT && useradd --uid 2003 --shell /bin/sh cleo")
    ws2.run("iptables -A INPUT -p tcp --dport 6818 -j DROP && usermod --uid 2009 --home /nowhere ben")
    ws2.run("mount -t tmpfs -o uid=2001 tmpfs /home/ana")
    causes = [
        "ahead of that of ws1, so MUNGE would refuse it: run `sudo timedatectl",
        "ben has the user and group ids 2002:2002 on ws1, and 2009:2002 here: make them equal",
        "cleo has an account on ws1, and none here: add it",
        "/home/ana is not the same folder here as on ws1 (and so for ben): mount it",
        "ws1 cannot reach TCP port 6818 of this machine: open the firewall",
        "this machine cannot reach TCP port 6817 of ws1: see that",
    ]
    for cause, said in zip(causes, refusals(f"faketime -f +10m {line}"), strict=True):
        assert cause in said

    ws1.run("iptables -F")
    ws2.run("iptables -F && usermod --uid 2002 ben")
    before = ws2.written()
    mended = f"{line} --ignore accounts --ignore homes"
    assert "1 h100 GPU" in as_root(ws2, f"{mended} --dry-run").out
    assert ws2.written() == before and "ws2" not in nodes(ws1)
    assert not list(network.homes.glob("*/.bursar-join-*"))

    as_root(ws2, mended)
    ws2.power_off()
    ws1.run("ip neighbour flush all; bursar cluster leave ws2")
    wait_until(lambda: "ws2" not in nodes(ws1), "ws2 to go")
