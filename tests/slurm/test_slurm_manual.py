"""The commands of docs/slurm.md run as written."""

from harness import run_page


def test_the_manual(slurm, serve_slurm, ana, cleo):
    server, shadow = serve_slurm(), serve_slurm("--shadow", user=cleo)
    slurm_conf = f"export SLURM_CONF={slurm.rig.env['SLURM_CONF']}\n"
    replace = {
        "bursar shadow\n": f"export BURSAR_SERVER={shadow.address}\nbursar shadow\n",
        "bursar doctor": f"{slurm_conf}bursar doctor",
        "job=$(sbatch": f"{slurm_conf}job=$(sbatch",
        "bursar hand-back": f"{slurm_conf}bursar hand-back",
    }
    try:
        results = run_page("docs/slurm.md", server, people={"ana": ana, "cleo": cleo}, replace=replace)
    finally:
        slurm.run("scontrol", "update", "PartitionName=gpu", "State=DOWN")
    assert "training\n" in results[-2].out
