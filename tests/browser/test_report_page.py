"""The simulator's report.html, opened from a file."""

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
