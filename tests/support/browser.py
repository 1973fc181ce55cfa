"""The system's Chromium or Firefox, for local files only. No browser or driver is ever downloaded."""

import json
import shutil

from selenium import webdriver
from selenium.common import WebDriverException
from selenium.webdriver.support.wait import WebDriverWait

FLAGS = [
    *("--headless=new", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--hide-scrollbars"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"),
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


class Browser:
    """What both browsers can do."""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.driver.quit()

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def one(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        """Of the elements that can be seen. Firefox answers None while a page reloads."""
        script = "return [...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility())"
        return self.run(script + ".map(e => e.textContent.trim())", selector) or []

    def act(self):
        return webdriver.ActionChains(self.driver, duration=0)

    def wait_for(self, condition, seconds=30):
        """A page that reloads meanwhile is asked again."""
        WebDriverWait(self.driver, seconds, 0.05, [WebDriverException]).until(lambda _: condition())

    def screenshot(self):
        return self.driver.get_screenshot_as_png()


class Firefox(Browser):
    def __init__(self):
        options = webdriver.FirefoxOptions()
        options.binary_location = shutil.which("firefox-esr")
        options.add_argument("-headless")
        options.set_preference("network.dns.disabled", value=True)
        self.driver = webdriver.Firefox(options, webdriver.FirefoxService(shutil.which("geckodriver")))

    def open(self, path, width=1280, height=900):
        self.driver.set_window_size(width, height)
        self.driver.get(path.as_uri())


class Chromium(Browser):
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in FLAGS:
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver = webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))

    def open(self, path, width=1280, height=900, scheme="light"):
        """As a new visit, with nothing kept from the last."""
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        self.run("addEventListener('pagehide', () => sessionStorage.clear())")
        self.driver.get("about:blank")
        self.console(), self.requests()
        self.driver.get(path.as_uri())

    def touch(self, *moments):
        """Each moment has the places of all fingers. They are lifted after the last."""
        for at, fingers in enumerate([*moments, []]):
            kind = "touchEnd" if not fingers else "touchMove" if at else "touchStart"
            points = [{"x": x, "y": y, "id": finger} for finger, (x, y) in enumerate(fingers)]
            self.driver.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    def console(self):
        """What has been logged since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def requests(self):
        """The URLs that have been asked for since the last call."""
        messages = (json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance"))
        return [m["params"]["request"]["url"] for m in messages if m["method"] == "Network.requestWillBeSent"]
