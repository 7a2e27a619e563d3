"""Drive a report in a browser."""

import base64
import io

from PIL import Image
from selenium.webdriver.common.print_page_options import PrintOptions
from selenium.webdriver.support.ui import Select, WebDriverWait


class ReportPage:
    def __init__(self, browser, download_directory):
        self.browser, self.download_directory = browser, download_directory
        self.run_script = browser.execute_script
        self._viewport = None

    def open_report(self, map_path, width=1100, height=800):
        if self._viewport != (viewport := {"width": width, "height": height}):
            context, self._viewport = self.browser.current_window_handle, viewport
            self.browser.browsing_context.set_viewport(context=context, viewport=viewport)
        self.browser.get(map_path.with_suffix(".html").as_uri())
        self.wait_until_ready()

    def wait_until(self, condition):
        return WebDriverWait(self.browser, 30, 0.05).until(lambda _: condition())

    def wait_until_ready(self):
        self.wait_until(lambda: self.find_elements("body.ready"))

    def assert_no_console_messages(self):
        """Check for script errors and blocked requests. Only Chromium's driver has the log."""
        assert self.browser.name != "chrome" or not self.browser.get_log("browser")

    def discard_edits(self):
        self.run_script("document.getElementById('discard')?.click()")

    def find_elements(self, selector):
        return self.browser.find_elements("css selector", selector)

    def find_element(self, selector):
        return self.browser.find_element("css selector", selector)

    def evaluate_all(self, selector, expression):
        """Return a JavaScript `expression` of `element` for each match of `selector`."""
        script = f"return [...document.querySelectorAll(arguments[0])].map(element => {expression})"
        return self.run_script(script, selector)

    def get_texts(self, selector):
        return self.evaluate_all(selector, "element.textContent.trim()")

    def get_boxes(self, selector):
        return self.evaluate_all(selector, "element.getBoundingClientRect().toJSON()")

    def get_legend(self):
        """Return the name, cover and colour that each row of the table shows."""
        columns = (
            self.evaluate_all(f".{name}", "element.value") for name in ("name", "cover", "color")
        )
        return list(zip(*columns))

    def get_screen_colors(self, *positions, selector="#frame"):
        """Return the colour at each (x, y), in fractions of the element's size."""
        screenshot = self.find_element(selector).screenshot_as_png
        image = Image.open(io.BytesIO(screenshot)).convert("RGB")
        pixels = (
            image.getpixel((int(x * image.width), int(y * image.height))) for x, y in positions
        )
        return [f"#{bytes(pixel).hex()}" for pixel in pixels]

    def get_frame_offset(self, x, y):
        """Convert fractions of the frame to viewport pixels."""
        (box,) = self.get_boxes("#frame")
        return round(box["left"] + x * box["width"]), round(box["top"] + y * box["height"])

    def perform_pointer_paths(self, pointer_type, *paths, is_pressed=True):
        """Move one pointer along each path of (x, y) fractions of the frame."""
        sources = []
        for index, path in enumerate(paths):
            offsets = (self.get_frame_offset(*position) for position in path)
            actions = [{"type": "pointerMove", "x": x, "y": y, "duration": 0} for x, y in offsets]
            if is_pressed:
                actions.insert(1, {"type": "pointerDown", "button": 0})
                actions.append({"type": "pointerUp", "button": 0})
            source = {"type": "pointer", "id": f"{pointer_type}{index}", "actions": actions}
            sources.append(source | {"parameters": {"pointerType": pointer_type}})
        self.browser.execute("actions", {"actions": sources})

    def click_map(self, x, y):
        self.perform_pointer_paths("mouse", [(x, y)])

    def query_map(self, x, y):
        """Return the class name and the coordinates under the mouse."""
        self.perform_pointer_paths("mouse", [(x, y)], is_pressed=False)
        return self.get_texts("#hovered-class, #coordinates")

    def set_name(self, index, name):
        field = self.find_elements(".name")[index]
        self.run_script("arguments[0].focus(); arguments[0].select()", field)
        field.send_keys(name)

    def set_cover(self, index, cover):
        Select(self.find_elements(".cover")[index]).select_by_visible_text(cover)

    def set_color(self, index, color):
        """Set the field by script, because WebDriver cannot operate the colour dialog."""
        script = "arguments[0].value = arguments[1]; arguments[0].dispatchEvent(new Event('input'))"
        self.run_script(script, self.find_elements(".color")[index], color)

    def save_legend(self):
        path = self.download_directory / "map.edited.csv"
        path.unlink(missing_ok=True)
        self.find_element("#save").click()
        self.wait_until(lambda: path.exists() and path.stat().st_size)
        return path

    def has_unload_warning(self):
        return self.run_script(
            "return !dispatchEvent(new Event('beforeunload', {cancelable: true}))"
        )

    def print_pdf(self, path):
        """Print to A4 without backgrounds, which is the browsers' default."""
        options = PrintOptions()
        options.page_width, options.page_height = 21.0, 29.7
        path.write_bytes(base64.b64decode(self.browser.print_page(options)))
        return path
