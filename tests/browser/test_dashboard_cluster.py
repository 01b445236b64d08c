"""The overview, the nodes and the timeline."""

from selenium.webdriver.common.keys import Keys

from harness import wait_until

TIMELINE_COLOURS = """
const canvas = document.querySelector("canvas");
if (!canvas?.width) return [];
const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
return [...new Set(new Uint32Array(pixels.buffer))].map((pixel) => pixel & 0xffffff)
"""


def painted(tab, token):
    """Whether any pixel of the timeline has the colour of one of the style sheet's tokens."""
    colour = tab.script("return getComputedStyle(document.body).getPropertyValue(arguments[0])", f"--{token}")
    return int.from_bytes(bytes.fromhex(colour.strip("# ")), "little") in tab.script(TIMELINE_COLOURS)


def test_the_overview_has_the_four_measures_and_invents_none(lab, tab, cleo):
    tab.sign_in(lab)
    tab.sees("100%", within="[aria-label=Availability]")
    tab.sees("0.0%", within="[aria-label=Occupancy]")
    tab.sees("Nothing owed", within="[aria-label=Impact]")

    lab.submit("--gpus", 8, sh="sleep 600", user=cleo)
    tab.sees("Funded\n8", within="[aria-label='Right now']")
    tab.sees("%", within="[aria-label=Impact]")
    assert tab.text("[aria-label=Utilization] .figure") == "Not measured"

    tab.press("//*[@class='plot']", Keys.ARROW_LEFT)
    tab.sees("Capacity\n8", within=".tooltip")


def test_a_failed_check_is_shown_and_only_an_administrator_drains(serve, sandbox, tab, ben):
    check = f"! cat {sandbox.folder}/{{node}}.broken 2>/dev/null"
    server = serve(listen=True, nodes=4, config=f"health: {{check: '{check}', interval: 1s, failures: 1}}")
    tab.sign_in(server, user=ben)
    tab.click("Nodes")
    tab.sees("Every node is in service")
    (sandbox.folder / "node2.broken").write_text("<b>a fan</b> has stopped")
    tab.sees("<b>a fan</b> has stopped", within="[aria-label='Drains and failures']")
    assert tab.texts("main button") == []
    (sandbox.folder / "node2.broken").unlink()
    tab.sees("1 of 1 repair needed no person")

    tab.sign_in(server)
    tab.open("nodes?node=node3")
    tab.click("Drain")
    tab.fill("Reason", "new firmware")
    tab.click("Drain it")
    tab.sees("new firmware", within="[aria-label='Drains and failures']")
    assert [node["state"] for node in server.json("nodes")] == ["up", "up", "drained", "up"]
    tab.click("Undrain")
    tab.click("Undrain it")
    tab.sees("Every node is in service")


def test_the_timeline_follows_the_theme_and_its_zoom_is_in_the_address(lab, tab, ben):
    lab.submit("--budget", "language/eval", "--gpus", 4, sh="sleep 600", user=ben)
    tab.sign_in(lab)
    tab.click("Timeline")
    wait_until(lambda: painted(tab, "series-1"), "the run, in the first budget's colour")
    assert not painted(tab, "series-3")
    tab.click("Switch to the dark theme")
    wait_until(lambda: painted(tab, "surface") and painted(tab, "series-1"), "the dark theme's colours")

    tab.press("//canvas", "]", Keys.ARROW_DOWN * 4)
    wait_until(lambda: "rows=4.0-8.0" in tab.chromium.current_url, "the zoom to reach the address")
    tab.chromium.refresh()
    wait_until(lambda: painted(tab, "ink") and not painted(tab, "series-1"), "only the idle GPUs")
    tab.press("//canvas", "0")
    wait_until(lambda: painted(tab, "series-1"), "every GPU again")
