"""`bursar import swf` and `bursar import csv`, on traces written here."""

import gzip

import pytest

from imports import Importer

COLUMNS = ("job", "user", "budget", "submit", "nodes", "gpus_per_node", "duration", "recorded_wait")
SWF = """\
; MaxNodes: 4
; MaxProcs: 32
;
1  100  20  3600   16 -1 -1  16 7200 -1  1  3  2 -1  1 -1 -1 -1
2  160   0    50.4 -1 -1 -1   3  600 -1  0  4 -1 -1  2 -1 -1 -1
2  160   0    20    3 -1 -1   3  600 -1  2  4 -1 -1  2 -1 -1 -1
3  170  90    -1   -1 -1 -1   8  600 -1  5  3  2 -1  1 -1 -1 -1
4  180  -1    70   13 -1 -1  13   -1 -1  5  3  2 -1  1 -1 -1 -1
5  190   5    10   -1 -1 -1  -1   -1 -1  1  3  2 -1  1 -1 -1 -1
6  200   5    -1    1 -1 -1   1   -1 -1  0  3  2 -1  1 -1 -1 -1
7  210   5
"""
TRACE = """\
job_id,user,vc,gpu_num,cpu_num,node_num,state,submit_time,start_time,end_time
a,ana,vision,16,64,2,COMPLETED,2026-03-14 09:00:00,2026-03-14 09:05:00,2026-03-14 10:05:00
b,ben,language/evals,0.5,4,1,FAILED,2026-03-14 09:10:00,2026-03-14 09:10:30,2026-03-14 09:20:30
c,ben,language/evals,2,4,1,CANCELLED,2026-03-14 09:20:00,,2026-03-14 09:21:00
"""
JOBS = ["a ana vision 0 2 8 3600 300", "b ben language/evals 600 1 1 600 30"]


@pytest.fixture
def trace(sandbox):
    return Importer(sandbox, "csv")


def test_swf_processors_become_gpus_on_the_machine_of_its_header(sandbox):
    swf = Importer(sandbox, "swf")
    summary = swf(gzip.compress(SWF.encode()), "--free", "2")
    assert swf.rows("jobs", *COLUMNS) == [
        "1 user3 group2 0 2 8 3600 20",
        "2 user4 user4 60 1 3 50 0",
        "4 user3 group2 80 2 7 70",
    ]
    assert swf.rows("jobs", "min_runtime") == ["3600", "0", "3600"]
    assert swf.rows("nodes", "gpus") == ["8"] * 4
    assert summary["left_out"] == {"steps": 1, "never_ran": 1, "no_time": 1, "no_size": 1, "unreadable": 1}
    assert "history:1: it is not 18 numbers" in swf.mistake(TRACE)


FORMS = {
    "usual names": (TRACE, ()),
    "mapped": (TRACE.replace("vc,gpu_num", "Cost Centre,cards"), ("--map", "budget=cost centre,gpus=cards")),
    "no header": (TRACE.partition("\n")[2], ("--fields", "job,user,budget,gpus,x,nodes,y,submit,start,end")),
    "from a spreadsheet": (
        "\ufeffGPU jobs\r\n\r\n" + TRACE.replace(",", ";").replace("0.5", "0,5").replace("2026-03-14", "14.03.2026"),
        (),
    ),
    "with zones": (TRACE.replace(" 10:05:00", "T11:05:00+01:00"), ()),
    "waits and units": (
        "name,user,team,gpus,submit,wait (min),runtime (h)\n"
        "a,ana,vision,16,50,5,1\nb,ben,language/evals,1,650,0.5,10m\n",
        (),
    ),
    "milliseconds": (
        "id,user,project,gpus_per_node,nodes,submit,start,duration\n"
        "a,ana,vision,8,2,0,300000,3600000\nb,ben,language/evals,1,1,600000,630000,600000\n",
        ("--time-unit", "ms"),
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_trace_gives_the_same_scenario(trace, form):
    content, options = FORMS[form]
    trace(content, *options)
    assert trace.rows("jobs", *COLUMNS) == JOBS
    assert trace.rows("budgets", "budget", "share") == ["language 1.03", "language/evals 1.03", "vision 98.97"]


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        (TRACE.replace("gpu_num", "cards"), (), "add --map gpus=COLUMN, naming one of: job_id, user, vc, cards"),
        ("a,b\n1,2\n", (), "--map submit=COLUMN"),
        (TRACE, ("--map", "gpu=cards"), "the fields are job, user"),
        (TRACE, ("--map", "gpus=gpu_nmu,job=job_id"), "'gpu_num' looks like 'gpu_nmu'"),
        ('submit,gpus,duration\n0,1,60\n5,1,"3,600"\n', (), "history:3: '3,600' could mean"),
        ("submit,gpus,duration\n46085.375,1,60\n46085.5,1,60\n", (), "day numbers"),
    ],
)
def test_a_trace_that_could_be_misread_is_refused(trace, content, options, words):
    assert words in trace.mistake(content, *options)
    assert not trace.out.exists()


def test_names_stay_text_and_the_simulator_reads_them(trace, sandbox):
    trace(
        "job,user,budget,submit,gpus,duration\n# 1,x,y,0,1,5\n"
        '#1,=1+1,a/../c,0,1,5\n1,n/a,"@x,y",0,1,5\n,"t\tu",,0,1,5\n'
    )
    assert trace.rows("jobs", "job", "user", "budget") == ["1 '=1+1 a/_/c", "1~2 unknown '@x,y", "line5 t\\tu t\\tu"]
    scores = sandbox.bursar("simulate", trace.out, "--out", "results", "--json").out
    assert '"funded_completed":3' in scores.replace(" ", "")


def test_the_file_that_is_read_is_never_replaced(trace, sandbox):
    path = sandbox.write("lab/jobs.csv", TRACE)
    assert "would replace" in sandbox.bursar("import", "csv", path, "--out", "lab", check=False).mistake()
    assert path.read_text() == TRACE


def test_jobs_that_were_running_when_the_trace_began_are_kept(trace):
    summary = trace(
        "job,gpus,submit,start,end\nearly,2,-900,-600,300\nopen,4,,,500\nnew,1,0,100,200\nlost,1,-1,-1,-1\n"
    )
    assert trace.rows("jobs", "job", "submit", "duration") == ["open 0 1400", "early 0 900", "new 900 100"]
    assert "Already running when the history begins, and kept: 2 jobs." in summary["assumptions"]


def test_the_gpu_time_that_is_left_out_is_told(trace):
    history = "job,gpus,submit,duration\na,2,0,3600\nb,4,60,10800\nwhen,8,soon,7200\nsize,some,90,3600\n"
    summary = trace(history)
    assert (summary["gpu_seconds"], summary["left_out_gpu_seconds"]) == (14 * 3600, (16 + 3) * 3600)
    assert "57.6% of the whole" in trace.run(history).out


def test_people_who_all_share_one_group_get_a_budget_each(trace):
    def history(people):
        return "job,user,budget,gpus,submit,duration\n" + "".join(f"{n},u{n},all,1,0,60\n" for n in range(people))

    trace(history(6))
    assert trace.rows("jobs", "budget") == [f"all/u{n}" for n in range(6)]
    assert "The fairshare baseline is not fair between the people" in trace.run(history(3)).out
    assert trace.rows("budgets", "budget") == ["all"]
