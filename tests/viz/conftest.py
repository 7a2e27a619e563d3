"""One headless Chromium and one headless Firefox for all tests of the report."""

import os
import shutil

import pytest
from selenium import webdriver

from tests.viz.report_page import ReportPage

CHROMIUM_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --force-color-profile=srgb "
    "--disable-smooth-scrolling --disable-features=BackForwardCache"
)


def find_programs(*names):
    paths = [shutil.which(name) for name in names]
    if not all(paths):
        pytest.skip(f"{' and '.join(names)} are not both installed")
    return paths


def configure_options(options, binary_path):
    options.binary_location = binary_path
    options.enable_bidi = True  # sets a viewport that is narrower than any window
    options.set_capability("unhandledPromptBehavior", {"default": "accept"})
    return options


def start_chromium(download_directory):
    binary_path, driver_path = find_programs("chromium", "chromedriver")
    options = configure_options(webdriver.ChromeOptions(), binary_path)
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in CHROMIUM_FLAGS.split() + ["--no-sandbox"] * is_root:
        options.add_argument(flag)
    options.add_experimental_option(
        "prefs", {"download.default_directory": str(download_directory)}
    )
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    return webdriver.Chrome(options, webdriver.ChromeService(driver_path))


def start_firefox(download_directory):
    binary_path, driver_path = find_programs("firefox-esr", "geckodriver")
    options = configure_options(webdriver.FirefoxOptions(), binary_path)
    options.add_argument("--headless")
    options.set_preference("network.dns.disabled", True)
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(download_directory))
    options.set_preference("browser.download.alwaysOpenPanel", False)
    return webdriver.Firefox(options, webdriver.FirefoxService(driver_path))


@pytest.fixture(
    scope="session", params=[start_chromium, start_firefox], ids=["chromium", "firefox"]
)
def shared_page(request, tmp_path_factory):
    download_directory = tmp_path_factory.mktemp("downloads")
    with request.param(download_directory) as browser:
        yield ReportPage(browser, download_directory)


@pytest.fixture
def page(shared_page):
    yield shared_page
    shared_page.discard_edits()
    shared_page.assert_no_console_messages()
