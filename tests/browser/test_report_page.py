"""The simulator's report.html, opened from a file."""

import csv
import json
import re
import shutil

MARKUP = "</script><img src=x onerror=alert(1)><!--"


def simulate(sandbox, jobs, *options):
    rows = "".join(f"{name},ana,{budget},{submit},1,8,3600,1800\n" for name, budget, submit in jobs)
    sandbox.write("jobs.csv", f"job,user,budget,submit,nodes,gpus_per_node,duration,min_runtime\n{rows}")
    sandbox.write("budgets.csv", "budget,share\nlanguage,1\nvision,1\n")
    folder = sandbox.write("nodes.csv", "node,gpus\nn1,8\nn2,8\n").parent
    sandbox.bursar("simulate", folder, "--warmup", "0", "--out", folder / "out", *options)
    return folder / "out"


def test_the_report_is_one_file_with_the_policies_side_by_side(sandbox, tab, tmp_path):
    jobs = [(MARKUP, "language", 0), *((f"j{number}", "language", 60) for number in range(12))]
    out = simulate(sandbox, jobs, "--policy", "bursar,quota", "--until", "5h")
    tab.chromium.get(shutil.copy(out / "report.html", tmp_path / "report.html").as_uri())

    tab.sees("From quota to bursar")
    scores = [json.loads((out / policy / "scores.json").read_text()) for policy in ("bursar", "quota")]
    row = next(row for row in tab.texts("[aria-label='Every score'] tr") if row.startswith("Occupancy"))
    shown = [float(cell.rstrip("%")) for cell in row.split("\t")[1:]]
    assert shown == [round(100 * score["occupancy"], 1) for score in scores]
    assert shown[0] > shown[1]

    tab.press("//canvas[@role='application']", "n")
    tab.sees(MARKUP, within=".tooltip")
    assert tab.texts("img") == []
    assert tab.script("return performance.getEntriesByType('resource').length") == 0


def test_the_report_does_not_grow_with_the_scenario(sandbox):
    def size(count):
        jobs = [(f"j{number}", "vision", number * 1800) for number in range(count)]
        return (simulate(sandbox, jobs, "--until", count * 1800) / "report.html").stat().st_size

    assert size(10_000) < 1.05 * size(500)


def test_the_chart_of_demand_averages_each_step(sandbox):
    jobs = [(name, "vision", 50) for name in "abc"]
    page = (simulate(sandbox, jobs, "--until", 23_950) / "report.html").read_text()
    demand = json.loads(re.search(r'id="data">(.*?)</script>', page)[1])["policies"][0]["demand"]
    assert (demand["step"], len(demand["asked"]), demand["asked"][:2]) == (100, 240, [12, 24])
    assert sum(demand["funded"]) * demand["step"] == 3 * 8 * 3600


def test_the_report_of_a_history_says_what_gets_worse_and_what_it_assumes(sandbox, tab, tmp_path):
    jobs = [
        *(f"long{n},ana,language,0,1,8,36000,3600,{grace},60,0" for n, grace in enumerate((30, 60))),
        "later,ben,vision,9000,1,8,1800,3600,0,0,27000",
        *(f"sweep{n},ben,vision,{20000 + n},1,8,600,900,0,0,0" for n in range(10)),
        "huge,ben,vision,0,3,8,7200,3600,0,0,0",
        "last,ana,language,43100,2,8,60,3600,0,0,0",
    ]
    columns = "job,user,budget,submit,nodes,gpus_per_node,duration,min_runtime,grace,restart,recorded_wait"
    sandbox.write("jobs.csv", "\n".join([columns, *jobs]))
    sandbox.write("budgets.csv", "budget,share\nlanguage,1\nvision,1\n")
    folder = sandbox.write("nodes.csv", "node,gpus\nn1,8\nn2,8\n").parent
    sandbox.bursar("simulate", folder, "--until", "12h", "--policy", "bursar,priority", "--out", folder / "out")
    tab.chromium.get(shutil.copy(folder / "out/report.html", tmp_path / "report.html").as_uri())

    def runs(policy):
        with (folder / "out" / policy / "runs.csv").open() as file:
            return list(csv.DictReader(file))

    tab.sees("From priority to bursar")
    assert tab.texts(".card")[0].startswith("From what happened to bursar")
    preempted = sum(run["outcome"] == "preempted" for run in runs("bursar"))
    for rival, before in (("what happened", "not recorded"), ("priority", "0")):
        worse = tab.texts(f"[aria-label='From {rival} to bursar']")[0].split("Worse")[1]
        assert f"Preemptions of funded jobs {before} → {preempted}" in " ".join(worse.split())

    # All but the first of the sweep are no part of `debug_wait`, and the headline counts them.
    sweep = [run for run in runs("bursar") if run["job"].startswith("sweep")]
    ninth = sorted(int(run["start"]) - 20000 - int(run["job"][5:]) for run in sweep)[8]
    page = (folder / "out/report.html").read_text()
    data = json.loads(re.search(r'id="data">(.*?)</script>', page)[1])
    assert data["policies"][0]["scores"]["waits"]["debug_started_within"] == ninth > 1800
    tab.sees("Nine in ten of the 10 debug jobs")
    tab.sees("14 jobs from 2 people")

    never = {policy: 14 - len({run["job"] for run in runs(policy)}) for policy in ("bursar", "priority")}
    tab.sees(f"{never['bursar']} under bursar, {never['priority']} under priority")
    tab.sees("1 job that could never run, with 48 GPU-hours")
    assert data["without_saves"]["scores"]["goodput"] < data["policies"][0]["scores"]["goodput"]
    tab.sees("If half the long jobs do not save on a signal")
