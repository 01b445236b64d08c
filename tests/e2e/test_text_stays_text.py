"""What one person writes cannot drive another's terminal or spreadsheet."""

import contextlib
import csv
import os
import pty

HOSTILE = r"printf '\033]52;c;aGk=\007 \033[31mred\033[0m \302\2332J caf\303'; sleep 0.2; printf '\251\r50%%\nlast'"


def on_terminal(server, *words, user=None):
    ours, theirs = pty.openpty()
    process = server.spawn(*words, user=user, stdout=theirs)
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError):  # The way a terminal ends.
        while more := os.read(ours, 4096):
            shown += more
    os.close(ours)
    assert process.wait() == 0
    return shown.decode().replace("\r\n", "\n")


def test_another_persons_log_is_text_on_a_terminal_and_exact_anywhere_else(server, ana):
    job = server.submit(sh=HOSTILE, user=ana)
    as_text = "\\x1b]52;c;aGk=\\x07 red \\u009b2J café\r50%\nlast"
    assert on_terminal(server, "logs", "--follow", job) == as_text
    assert on_terminal(server, "logs", job) == as_text
    assert on_terminal(server, "logs", "--tail", 2, job) == as_text
    assert "\x1b[31mred" in on_terminal(server, "logs", job, user=ana)
    assert "\x1b]52" in server.bursar("logs", job).out


def test_names_and_reasons_reach_a_terminal_as_text(serve, ana):
    server = serve(budgets=f"budget,share,managers\nlab,1,{ana}\n")
    text = "a\u009b2J\u202eb"
    submitted = server.api("POST", "/v1/jobs", {"command": [text], "name": text, "gpus": 8}, user=ana)
    job = submitted.json()["id"]
    server.wait_for(job, "failed")
    server.bursar("budget", "set", "lab/x", "--share", 1, "--reason", text, user=ana)
    for words in (["jobs", "--all"], ["show", job], ["why", job], ["budget", "history"]):
        for form in ([], ["--json"]):
            assert not {"\u009b", "\u202e"} & set(on_terminal(server, *words, *form)), words
    assert "\u009b" not in server.log()
    assert "control character" in server.mistake("budget", "set", text, "--share", 1)


def test_no_cell_of_a_schedule_is_a_formula(sandbox):
    sandbox.write("s/nodes.csv", "node,gpus\n@n,8\n")
    sandbox.write("s/budgets.csv", "budget,share\na,1\n")
    header = "job,user,budget,submit,nodes,gpus_per_node,duration,min_runtime\n"
    sandbox.write("s/jobs.csv", header + "=1+1,u,a,0,1,1,60,60\n+big,u,a,0,1,9,60,60\n")
    sandbox.bursar("simulate", "s", "--out", "out")
    rows = {name: list(csv.DictReader((sandbox.home() / "out" / name).open())) for name in ("runs.csv", "refused.csv")}
    assert [(run["job"], run["nodes"]) for run in rows["runs.csv"]] == [("'=1+1", "'@n")]
    assert [job["job"] for job in rows["refused.csv"]] == ["'+big"]
