"""`bursar demo`, played fast."""

import os
import pty
import re
import signal
import urllib.request
from pathlib import Path

from harness import wait_until


def own_folders(sandbox, user=None):
    return {"TMPDIR": str(sandbox.home(user))}


def test_the_demo_shows_borrowing_preemption_and_resuming_and_leaves_nothing(sandbox, ana):
    out = sandbox.bursar("demo", "--speed", 3, user=ana, env=own_folders(sandbox, ana)).out
    assert "\x1b" not in out
    story = " ".join(out.split())
    assert re.search(
        r"vision borrows 4 idle GPUs for segment.*bursar why.*segment is preempted.*saved a checkpoint at step (\d+) "
        r".*language has its share back.*vision resumes segment.*from the checkpoint at step \1 ",
        story,
    ), out
    assert story.count("finishes") == 5
    rows = re.findall(r"^(\w+) +\d+% +\d+ +(\d+) +(\d+)$", out, re.MULTILINE)
    assert [team for team, *_ in rows] == ["language", "vision", "robotics"]
    assert all(int(owed) > 0 and int(received) > 0 for _, owed, received in rows)
    assert list(sandbox.home(ana).iterdir()) == []
    wait_until(lambda: not sandbox.processes(), "the demo's processes to end")


def test_on_a_terminal_it_draws_progress_and_ctrl_c_clears_up(sandbox):
    ours, theirs = pty.openpty()
    demo = sandbox.spawn("bursar", "demo", env={"TERM": "xterm", **own_folders(sandbox)}, stdout=theirs)
    os.close(theirs)
    screen = b""
    while b"protected for" not in screen:
        screen += os.read(ours, 1 << 16)
    demo.send_signal(signal.SIGINT)
    assert demo.wait() == 130
    os.close(ours)
    assert b"\x1b[38;5;" in screen
    assert list(sandbox.home().iterdir()) == []
    wait_until(lambda: not sandbox.processes(), "the demo's processes to end")


def test_keep_leaves_a_busy_server_with_a_dashboard(sandbox):
    out = sandbox.bursar("demo", "--keep", "--speed", 8, env=own_folders(sandbox)).out
    address = re.search(r"BURSAR_SERVER=(\S+)", out)[1]
    assert len(sandbox.bursar("jobs", "--json", "--server", address).json()) == 10
    link = re.search(r"Dashboard +(http://127\.0\.0\.1:\S+)", out)[1]
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(link) as page:
        assert b"bursar" in page.read()

    keeper = int(re.search(r"To end it +kill (\d+)$", out)[1])
    assert keeper in sandbox.processes()
    os.kill(keeper, signal.SIGTERM)
    wait_until(lambda: not sandbox.processes(), "the server and its jobs to end")
    assert not Path(address.removeprefix("unix:")).parent.exists()
