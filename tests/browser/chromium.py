"""Starts headless Chromium, for the tests and the timeline's benchmark."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

WIDE = (1440, 900)
PHONE = (390, 844, 2, True)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]


def start_chromium(width: int = WIDE[0], height: int = WIDE[1]) -> webdriver.Chrome:
    """Raises FileNotFoundError if Chromium or its driver is not on PATH."""
    browser, driver = shutil.which("chromium") or shutil.which("chromium-browser"), shutil.which("chromedriver")
    if not browser or not driver:
        raise FileNotFoundError("chromium and chromedriver must be on PATH; install chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    for argument in ["--headless", "--disable-gpu", "--disable-quic", "--disable-dev-shm-usage", *QUIET]:
        options.add_argument(argument)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium will not start as root without it.
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    chromium = webdriver.Chrome(service=Service(driver), options=options)
    resize(chromium, width, height)
    return chromium


def resize(chromium: webdriver.Chrome, width: int, height: int, scale: float = 1, phone: bool = False) -> None:
    metrics = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": phone}
    chromium.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    chromium.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": phone, "maxTouchPoints": 2})
