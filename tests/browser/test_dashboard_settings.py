"""What a person sets for themselves."""

from pathlib import Path


def test_a_person_chooses_a_default_budget_removes_checkpoints_and_revokes_a_token(lab, tab, ben):
    token = lab.json("token", "create", "--name", "laptop", user=ben)["token"]
    job = lab.submit("--budget", "language/eval", sh='head -c 3M /dev/zero >"$BURSAR_CHECKPOINT_DIR/step"', user=ben)
    folder = Path(lab.wait_for(job, "completed")["checkpoint_folder"])
    tab.sign_in(lab, user=ben)
    tab.click(ben.name)

    tab.click("Choose")
    tab.choose("Budget", "language/pretrain")
    tab.click("Save")
    tab.sees("language/pretrain", within="[aria-label='Default budget']")
    assert lab.json("budget", "default", user=ben)["budget"] == "language/pretrain"

    tab.click("Measure them")
    tab.click(f"Remove the checkpoints of job {job}")
    tab.sees(f"{folder} holds 3 MiB", within="dialog")
    tab.click("Remove them")
    tab.sees("have left none")
    assert not folder.exists()

    tab.click("Revoke laptop")
    tab.click("Revoke it")
    tab.loses("laptop")
    assert lab.tcp("GET", "/v1/me", token=token).status == 401


def test_a_person_chooses_what_they_are_told(serve, mailbox, tab, ana):
    server = serve(listen=True, config=mailbox.config)
    tab.sign_in(server, user=ana)
    tab.open("settings")
    tab.click("Add an address")
    tab.fill("Address", "ana@home.example")
    tab.tick("idle")
    tab.click("Save")
    tab.sees("preempted and failed", within="[aria-label=Notifications]")
    tab.click("Send a test")
    tab.click("Send it")
    assert mailbox.mails(1)[0][0] == ["ana@home.example"]

    tab.click("Change ana@home.example")
    tab.tick("preempted")
    tab.tick("failed")
    tab.click("Save")
    tab.sees("You are told nothing")
