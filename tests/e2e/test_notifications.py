"""`bursar notify` and #SBATCH --mail-type, with mail and posts received by servers that the test starts."""

import json
import re
import signal

import pytest

from harness import wait_until

HOSTILE = "@everyone <!channel> [in](https://evil.example/x) www.evil.example `a` =?x?=\r\nBcc: eve@evil.example"


@pytest.fixture
def server(serve, receiver, mailbox):
    return serve(config=f"webhooks:\n  allow: [{receiver.url}/hooks]\n{mailbox.config}")


def drained(server, user):
    """Returns once all that the user's subscriptions have been given has arrived."""
    wait_until(
        lambda: not any(each["waiting"] for each in server.json("notify", user=user)["items"]), "no mail to wait"
    )


def test_it_is_set_once_and_tells_its_owner_of_failures_and_preemptions(server, mailbox, ana, ben):
    assert "told nothing" in server.bursar("notify", user=ana).out
    server.bursar("notify", "--on", "failed,preempted,idle", "--to", "ana@home.example", user=ana)
    server.restart()
    server.bursar("wait", server.submit(sh="true", user=ana))
    server.bursar("wait", server.submit(sh="exit 1", user=ben), check=False)
    work = 'echo up; [ "$BURSAR_RUN" = 2 ] || sleep 600; exit 3'
    job = server.submit("--name", "größe", "--free", "--gpus", 8, sh=work, user=ana)
    server.wait_for_log(job, "up")
    funded = server.submit(sh="true", user=ben)
    server.wait_for(job, "failed")
    drained(server, ana)

    (to, stopped), (_, failed) = mailbox.received
    assert (to, stopped["To"], stopped["From"]) == (["ana@home.example"], to[0], "bursar <bursar@lab.example>")
    assert stopped["Subject"] == f"Job {job} (größe) was stopped"
    assert f"Preempted for job {funded}, which is funded" in stopped.get_content()
    assert failed["Subject"] == f"Job {job} (größe) failed: exit code 3"
    assert server.json("notify", user=ben)["items"] == []

    server.bursar("notify", "--off", user=ana)
    server.bursar("wait", server.submit(sh="exit 1", user=ana), check=False)
    server.bursar("notify", "--test", "--on", "idle", user=ana)
    to, test = mailbox.mails(3)[2]
    assert (to, "test" in test["Subject"]) == ([f"{ana}@lab.example"], True)


def test_mail_type_works_as_under_sbatch(server, mailbox, ana):
    def run(lines, command):
        server.sandbox.write("job.sh", f"#!/bin/sh\n#SBATCH -J job {lines}\n{command}\n", ana)
        submitted = server.bursar("submit", "job.sh", user=ana)
        server.bursar("wait", submitted.out.strip(), check=False)
        return submitted

    assert run("--mail-type=FAIL --mail-user=a@lab.example", "true").err == ""
    run("--mail-user=a@lab.example", "false")
    run("--mail-type=begin --mail-type END --mail-user=a@lab.example", "true")
    assert "TIME_LIMIT_90" in run("--mail-type=FAIL,TIME_LIMIT_90", "exit 4").err
    assert "will send no mail" in run("--mail-type=ALL --mail-user=-oQ/tmp", "true").err
    assert sorted((to[0], mail["Subject"]) for to, mail in mailbox.mails(3)) == [
        ("a@lab.example", "Job 3 (job) completed"),
        ("a@lab.example", "Job 3 (job) started run 1"),
        (f"{ana}@lab.example", "Job 4 (job) failed: exit code 4"),
    ]


def test_an_array_sends_one_summary(server, mailbox, receiver, ana):
    server.bursar("notify", "--on", "failed,preempted", "--to", "ana@lab.example", user=ana)
    server.bursar("notify", "--on", "all", "--to", f"{receiver.url}/hooks", user=ana)
    work = 'echo up; [ "$BURSAR_ARRAY_INDEX.$BURSAR_RUN" != 0.1 ] || sleep 600; exit $((BURSAR_ARRAY_INDEX % 3))'
    array = server.submit("--name", "sweep", "--free", "--array", "0-5", sh=work, user=ana)
    server.wait_for_log(array, "up")
    server.submit("--gpus", 8, sh="true")
    server.bursar("wait", array, check=False)
    drained(server, ana)

    ((_, mail),) = mailbox.received
    assert mail["Subject"] == f"Array {array} (sweep) has ended: 2 completed, 4 failed"
    for text in (f"Job {array + 2} (sweep, index 2) failed: exit code 2", "preemption", f"resubmit {array} --failed"):
        assert text in mail.get_content()
    started, summary = receiver.posts(2)
    assert (started["event"], summary["event"], summary["array"]["failed"]) == ("started", "array_ended", 4)


def test_each_service_gets_its_own_format_in_which_a_users_text_is_only_text(server, mailbox, receiver, ana):
    for name in ("slack", "teams", "discord"):
        server.bursar("notify", "--on", "ended", "--to", f"{receiver.url}/hooks/{name}", "--format", name, user=ana)
    server.bursar("notify", "--on", "ended", user=ana)
    job = server.submit("--name", HOSTILE, "--hold", sh="true", user=ana)
    server.bursar("cancel", job, "--reason", HOSTILE, user=ana)

    (slack,), (teams,), (discord,) = (receiver.posts(1, name) for name in ("slack", "teams", "discord"))
    ((to, mail),) = mailbox.mails(1)
    (attachment,) = teams["attachments"]
    assert (teams["type"], attachment["content"]["type"]) == ("message", "AdaptiveCard")
    runs = [run for block in attachment["content"]["body"] for run in block["inlines"]]
    assert (slack["mrkdwn"], discord["allowed_mentions"]) == (False, {"parse": []})
    assert (to, mail["Bcc"]) == ([f"{ana}@lab.example"], None)
    for text in (slack["text"], discord["content"], json.dumps(runs[0]["text"]), mail["Subject"], mail.get_content()):
        assert f"Job {job} (" in text
        assert "was cancelled" in text
        assert not re.search(r"[@<>\[\]`]|://|\.example", text), text
    assert "=?x?=" in mail["Subject"]


def test_mail_waits_in_the_store_while_it_cannot_be_sent(server, mailbox, ana):
    mailbox.refuse = True
    server.bursar("notify", "--to", "ana@lab.example", user=ana)
    job = server.submit(sh="exit 1", user=ana)
    wait_until(lambda: "is still waiting" in server.bursar("notify", user=ana).out, "its owner to be told")
    assert "the last mail is still waiting" in server.bursar("status").out
    server.kill()
    mailbox.refuse = False
    server.start()
    drained(server, ana)
    assert [mail["Subject"] for _, mail in mailbox.received] == [f"Job {job} (sh) failed: exit code 1"]
    assert server.json("notify", user=ana)["items"][0]["trouble"] is None


def test_only_allowed_addresses_are_taken_and_used(server, receiver, mailbox, ana):
    for address, told in {
        f"{receiver.url}/other": "webhooks.allow",
        "ana@lab.example\nBcc: eve@evil.example": "neither a mail address nor a URL",
        "-oQ/tmp": "neither",
        "|touch": "neither",
    }.items():
        assert told in server.mistake("notify", f"--to={address}", user=ana)
    assert "'done' is not an event" in server.mistake("notify", "--on", "done", user=ana)
    assert "for a URL" in server.mistake("notify", "--to", "ana@lab.example", "--format", "slack", user=ana)

    server.bursar("notify", "--to", f"{receiver.url}/hooks", user=ana)
    server.config_file.write_text(f"{mailbox.config}  allow: lab.example\n")
    server.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "webhooks.allow" in server.bursar("notify", "--test", user=ana).out, "the reload")
    assert "only to lab.example" in server.mistake("notify", "--to", "ana@home.example", user=ana)
    for number in range(7):
        server.bursar("notify", "--to", f"ana+{number}@lab.example", user=ana)
    assert "8 addresses" in server.mistake("notify", "--to", "ana@lab.example", user=ana)
