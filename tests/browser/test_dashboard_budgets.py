"""What managers and members can do to budgets from the dashboard."""

from selenium.webdriver.common.keys import Keys

from harness import wait_until

TREE = ".tree"

# What someone who knew the API could type into the browser's console.
CHANGE_A_SHARE = """
return fetch("v1/budgets", {
  method: "PATCH",
  headers: {Authorization: `Bearer ${localStorage.getItem("bursar.session")}`},
  body: JSON.stringify({budgets: [{budget: "language/eval", share: "30%"}], reason: "mine"}),
}).then((answer) => answer.status)
"""


def shares(server):
    return {budget["budget"]: budget["share"] for budget in server.json("budget", "list")}


def test_a_manager_sees_the_what_if_and_then_changes_a_share(lab, tab, ana, ben):
    lab.wait_for(lab.submit("--budget", "language/eval", sh="sleep 1", user=ben), "completed")
    before = shares(lab)
    tab.sign_in(lab, user=ana)
    tab.click("Budgets")
    tab.click("Edit shares")
    editable = "return [...document.querySelectorAll('input.share')].map((input) => input.ariaLabel)"
    assert wait_until(lambda: tab.script(editable), "inputs") == [
        "Share of language/eval",
        "Share of language/pretrain",
    ]

    tab.fill("Share of language/pretrain", "75%")
    tab.click("See the what-if")
    tab.sees("115", within="dialog .notice")
    tab.press("//input[@type='checkbox']", Keys.SPACE)
    tab.sees("30.0% → 37.5%", within="dialog table")
    assert shares(lab) == before

    tab.fill("Reason", "the spring run")
    tab.click("Save")
    tab.sees("75%", within=TREE)
    tab.sees("the spring run", within="[aria-label=History]")
    assert shares(lab) == before | {"language/pretrain": 75, "language/eval": 25}


def test_a_review_is_not_saved_over_a_newer_change(lab, tab, ana):
    tab.sign_in(lab, user=ana)
    tab.click("Budgets")
    tab.click("Edit shares")
    tab.fill("Share of language/eval", "30%")
    tab.click("See the what-if")
    tab.sees("What if")
    lab.bursar("budget", "set", "language/eval", "--share", "10%")
    tab.fill("Reason", "too late")
    tab.click("Save")
    tab.sees("changed the budgets meanwhile", within="dialog")
    assert shares(lab)["language/eval"] == 10


def test_the_report_can_be_downloaded(lab, tab, tmp_path):
    tab.chromium.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)})
    tab.sign_in(lab)
    tab.click("Budgets")
    tab.click("Download CSV")
    report = tmp_path / "report.csv"
    wait_until(lambda: report.exists() and "language/pretrain," in report.read_text(), "the file")


def test_a_member_cannot_change_a_share(lab, tab, ben):
    before = shares(lab)
    tab.sign_in(lab, user=ben)
    tab.click("Budgets")
    tab.sees("pretrain", within=TREE)
    assert tab.texts("[aria-label='Shares and standings'] button") == ["Request a share"]
    assert tab.script(CHANGE_A_SHARE) == 403
    assert shares(lab) == before


def test_a_member_asks_and_a_manager_approves(lab, tab, ana, ben):
    tab.sign_in(lab, user=ben)
    tab.click("Budgets")
    tab.click("Request a share")
    tab.choose("Budget", "language/eval")
    tab.fill("Its new share", "55%")
    tab.fill("Reason", "a deadline")
    tab.click("Send")
    tab.sees("a deadline", within="[aria-label='Open requests']")
    assert "Approve" not in tab.text()

    tab.sign_in(lab, user=ana)
    tab.click("Budgets")
    tab.click("Approve")
    tab.fill("Share of language/pretrain", "45%")
    tab.click("Approve it")
    tab.loses("Open requests")
    assert (shares(lab)["language/eval"], shares(lab)["language/pretrain"]) == (55, 45)


def test_a_manager_lends_and_ends_the_loan(lab, tab, ana):
    before = shares(lab)
    tab.sign_in(lab, user=ana)
    tab.click("Budgets")
    tab.click("Lend")
    tab.choose("From", "language")
    tab.choose("To", "vision")
    tab.fill("How much", "10%")
    tab.fill("Reason", "their paper")
    tab.click("Lend it")
    tab.sees("50% → 60%", within=TREE)

    tab.click("End the loan to vision")
    tab.fill("Reason", "it was accepted")
    tab.click("End now")
    tab.loses("50% → 60%", within=TREE)
    assert shares(lab) == before
