"""Running an ended job again with its checkpoints, and removing old ones."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import wait_until

# Counts its runs in its checkpoint folder, and fails in the first.
COUNTS = 'cd $BURSAR_CHECKPOINT_DIR; echo x >>runs; echo "$(wc -l <runs) $A $B"; [ $(wc -l <runs) -gt 1 ]'


def resubmit(server, *words, **options):
    return int(server.bursar("resubmit", *words, **options).out)


def test_a_job_runs_again_with_its_checkpoints_its_environment_and_any_changes(server, ana, ben):
    options = ("--gpus", 2, "--label", "study=a", "--time-limit", "2h", "--grace", "2m", "--name", "train")
    first = server.submit(*options, sh=COUNTS, user=ana, env={"A": "kept", "B": "old"})
    assert server.wait_for(first, "failed")["checkpoint_of"] is None
    for other in (ben, None):
        assert "only they" in server.mistake("resubmit", first, user=other)

    changes = ("--hold", "--free", "--env", "B=new", "--label", "try=2")
    second = resubmit(server, first, *changes, user=ana, env={"A": "unused"})
    assert f"job {second} already has" in server.mistake("resubmit", first, user=ana)
    assert "still queued" in server.mistake("resubmit", second, user=ana)
    server.restart()
    server.bursar("release", second, user=ana)
    job = server.wait_for(second, "completed")
    assert server.bursar("logs", second, user=ana).out == "2 kept new\n"
    assert [job[key] for key in ("name", "gpus", "time_limit_seconds", "funded")] == ["train", 2, 7200, False]
    assert (job["labels"], job["checkpoint_of"]) == ({"study": "a", "try": "2"}, first)

    third = resubmit(server, second, "--current-env", "--", "sh", "-c", f"{COUNTS}; pwd", user=ana, env={"A": "mine"})
    folder = server.wait_for(third, "completed")["checkpoint_folder"]
    assert server.bursar("logs", third, user=ana).out == f"3 mine \n{folder}\n"
    assert folder in server.bursar("show", first, user=ana).out
    assert folder not in server.bursar("show", first, user=ben).out


def test_of_an_array_only_the_failed_run_again_each_with_its_own_index_and_folder(server, ana):
    script = "#!/bin/sh\n#SBATCH --array=0-4\nA=$SLURM_ARRAY_TASK_ID B=$SLURM_ARRAY_TASK_COUNT\n"
    script += f"{COUNTS} || [ $((A % 2)) = 0 ]"
    array = server.submit(server.sandbox.write("sweep.sh", script, ana), user=ana)
    server.bursar("wait", array, check=False)
    again = server.json("resubmit", array, "--failed", user=ana)["ids"]
    jobs = server.json("wait", again[0])
    assert [(job["array"]["index"], job["checkpoint_of"]) for job in jobs] == [(1, array + 1), (3, array + 3)]
    assert [server.bursar("logs", job, user=ana).out for job in again] == ["2 1 5\n", "2 3 5\n"]
    assert "no failed job" in server.mistake("resubmit", again[0], "--failed", user=ana)
    assert "no failure left" in server.mistake("resubmit", array, "--failed", user=ana)
    assert "did not have" in server.mistake("resubmit", array, "--array", "4-5", user=ana)

    for words, indices in {(array,): [0, 1, 2, 3, 4], (array, "--array", "0,4"): [0, 4], (array + 2,): [2]}.items():
        assert [job["array"]["index"] for job in server.json("wait", resubmit(server, *words, user=ana))] == indices


def test_each_job_of_an_array_keeps_its_own_terms_and_a_cut_minimum_runtime_grows_back(server, ana):
    def terms(array):
        jobs = server.json("jobs", "--array", array)
        return [(job["time_limit_seconds"] / 60, job["min_runtime_seconds"] / 60, job["priority"]) for job in jobs]

    array = server.submit("--hold", "--array", "0-2", "--time-limit", "10m", sh="true", user=ana)
    server.bursar("update", array + 1, "--time-limit", "2h", "--priority", 3, user=ana)
    server.bursar("update", array + 2, "--min-runtime", "5m", user=ana)
    before = terms(array)
    assert before == [(10, 10, 0), (120, 60, 3), (10, 5, 0)]
    server.bursar("cancel", array, user=ana)
    assert terms(resubmit(server, array, "--hold", user=ana)) == before
    longer = resubmit(server, array, "--hold", "--time-limit", "3h", user=ana)
    assert terms(longer) == [(180, 60, 0), (180, 60, 3), (180, 5, 0)]


def test_a_job_keeps_its_umask_and_the_events_that_it_tells_of(server, ana):
    job = server.submit("--notify-on", "idle", sh="umask", user=ana, umask=0o077)
    server.bursar("wait", job)
    again = resubmit(server, job, "--notify-to", "ana@lab.example", user=ana, umask=0o022)
    assert server.wait_for(again, "completed")["notify_on"] == ["idle"]
    assert server.bursar("logs", again, user=ana).out == "0077\n"


def test_clean_spares_a_folder_that_a_live_job_names_and_takes_an_array_whole_unless_told(server, ana):
    array = server.submit("--array", "0-2", sh="touch $BURSAR_CHECKPOINT_DIR/state", user=ana)
    server.bursar("wait", array)
    server.submit("--hold", "--checkpoint-dir", server.job(array + 1)["checkpoint_folder"], sh="true", user=ana)
    assert [each["job"] for each in server.json("clean", array, "--only", "--dry-run", user=ana)] == [array]
    assert [each["job"] for each in server.json("clean", array, user=ana)] == [array, array + 2]
    assert server.api("POST", "/v1/checkpoints/remove", {"jobs": [array + 1]}, ana).json()["items"] == []


def test_nothing_is_resubmitted_into_a_folder_that_is_being_removed(serve, sandbox, ana):
    home = sandbox.home(ana)
    slow = f'#!/bin/sh\ntouch {home}/measuring\nuntil [ -e {home}/go ]; do sleep 0.05; done\nexec /usr/bin/du "$@"\n'
    server = serve(env={"PATH": f"{sandbox.write('slow/du', slow, mode=0o755).parent}:/usr/bin:/bin"})
    job = server.submit(sh="touch $BURSAR_CHECKPOINT_DIR/state", user=ana)
    server.bursar("wait", job)
    with ThreadPoolExecutor(1) as pool:
        removal = pool.submit(server.api, "POST", "/v1/checkpoints/remove", {"jobs": [job]}, ana)
        wait_until((home / "measuring").exists, "the removal to begin")
        refused = server.bursar("resubmit", job, user=ana, check=False)
        sandbox.write("go", "", ana)
        assert len(removal.result().json()["items"]) == 1
    assert "being removed" in refused.mistake()
    resubmit(server, job, user=ana)


def test_a_script_at_another_size_is_multiplied_out_again(serve, ana):
    server = serve(nodes=2)
    script = "#!/bin/sh\n#SBATCH -N 1 --ntasks-per-node=2 --gpus-per-node=2 --mem-per-gpu=1M\necho $SLURM_NTASKS\n"
    first = server.submit(server.sandbox.write("job.sh", script, ana), user=ana)
    server.bursar("wait", first)
    job = server.wait_for(resubmit(server, first, "--nodes", 2, "--gpus", 4, user=ana), "completed")
    assert (job["total_gpus"], job["memory_mib"], server.bursar("logs", job["id"], user=ana).out) == (8, 4, "4\n")


def test_what_a_resubmitted_job_would_miss_is_said(serve, ana):
    server = serve(config="local: {log_retention: 1s}\n")
    job = server.submit("--checkpoint-dir", "runs/%j", sh="true", user=ana)
    wait_until(lambda: "USER" not in server.json("show", job, user=ana)["environment"], "the environment to expire")
    assert "--current-env" in server.mistake("resubmit", job, user=ana)
    assert f"runs/{job}" in server.bursar("resubmit", job, "--current-env", user=ana).err


def test_clean_shows_and_removes_ones_own_old_folders_that_no_live_job_has(server, ana, ben):
    def ended(user, work="head -c 1048576 /dev/urandom >$BURSAR_CHECKPOINT_DIR/state"):
        job = server.wait_for(server.submit(sh=work, user=user), "completed")
        return job["id"], Path(job["checkpoint_folder"])

    keep = server.sandbox.write("keep/data", "", ana)
    (old, old_folder), (wanted, wanted_folder), (his, his_folder) = ended(ana), ended(ana), ended(ben)
    _, linked = ended(ana, f"ln -s {keep.parent} $BURSAR_CHECKPOINT_DIR/link")
    _, empty = ended(ana, "true")
    held = resubmit(server, wanted, "--hold", user=ana)
    assert not empty.exists()

    assert "no checkpoint folder" in server.bursar("clean", user=ana).out
    assert f"belongs to {ben}" in server.mistake("clean", his, user=ana)
    assert server.api("POST", "/v1/checkpoints/remove", {"jobs": [his, wanted]}, ana).json()["items"] == []
    (shown,) = server.json("clean", old, "--dry-run", user=ana)
    assert (shown["folder"], shown["bytes"] >> 20, old_folder.exists()) == (str(old_folder), 1, True)
    told = server.bursar("clean", "--older-than", "0", user=ana).out
    assert (str(old_folder) in told, told.splitlines()[-1][:22]) == (True, "Removed 2 folders of 1"), told
    assert [each.exists() for each in (old_folder, linked, wanted_folder, his_folder, keep)] == [False] * 2 + [True] * 3

    server.bursar("cancel", held, user=ana)
    (wanted_folder / "locked").mkdir()
    (wanted_folder / "locked/file").touch()
    failed = server.bursar("clean", held, user=ana, check=False)
    assert (failed.code, "Permission denied" in failed.err) == (1, True), "it has only its owner's rights"
    os.chown(wanted_folder / "locked", ana.uid, ana.gid)
    server.bursar("clean", wanted, user=ana)
    assert not wanted_folder.exists()
