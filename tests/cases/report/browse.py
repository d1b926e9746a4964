"""Opens a page in headless Chromium, and prints what it shows as JSON. Fails if the console has a message."""

import json
import os
import shutil
import sys
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

# A shape's extent is given as parts of its plot's width.
DESCRIBE = """
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const shape = element => {
  const box = element.getBBox(), width = element.ownerSVGElement.viewBox.baseVal.width;
  return {fill: element.getAttribute('fill'), left: box.x / width, right: (box.x + box.width) / width};
};
const section = element => ({
  text: element.innerText,
  labels: all('svg text', element).map(label => label.textContent.trim()),
  shapes: all('svg polygon, svg rect', element).map(shape),
  rows: all('tbody tr', element).map(row => Object.fromEntries([...row.cells].map((cell, index) =>
    [row.closest('table').rows[0].cells[index].innerText || index, cell.innerText]))),
});
return {
  title: document.title,
  policy: document.querySelector('meta[http-equiv=Content-Security-Policy]').content,
  active: all('script, img, iframe, a, object, embed').length,
  loaded: performance.getEntriesByType('resource').length,
  ...Object.fromEntries(all('[id]').map(element => [element.id, section(element)])),
};
"""

options = webdriver.ChromeOptions()
options.binary_location = shutil.which("chromium")
options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
for flag in [*flags.split(), "disable-component-update", "disable-sync", "window-size=1280,900"]:
    options.add_argument(f"--{flag}")
if os.geteuid() == 0:
    options.add_argument("--no-sandbox")

with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as browser:
    browser.get(Path(sys.argv[1]).resolve().as_uri())
    json.dump(browser.execute_script(DESCRIBE), sys.stdout, indent=1)
    if messages := browser.get_log("browser"):
        sys.exit(f"the console has messages: {messages}")
