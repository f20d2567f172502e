"""Makes docs/demo.jpg from the demo photo's sheet in the report. Needs playwright, and chromium on PATH."""

import io
import shutil
import tempfile
from pathlib import Path

from harness import DEMO_PHOTO

from PIL import Image
from playwright.sync_api import sync_playwright

from edgeretina_runtime.batch.run import BatchConfig, run_batch

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "demo.jpg"
MAX_BYTES = 200_000
TOP_ONLY = "header, footer, details, .quiet { display: none } article { border: 0 !important }"


def main() -> None:
    chromium = shutil.which("chromium")
    if not chromium:
        raise SystemExit("chromium is not on PATH. Install it.")
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as driver:
        out = Path(scratch)
        run_batch(BatchConfig([DEMO_PHOTO], out, jobs=1))
        browser = driver.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])
        tab = browser.new_page(viewport={"width": 1040, "height": 1200}, device_scale_factor=1.25)
        tab.goto((out / "report.html").as_uri())
        tab.get_by_role("link", name=DEMO_PHOTO.name).click()
        tab.get_by_label("Show the overlay").check()
        tab.wait_for_function("[...document.images].every(each => each.complete)")
        screenshot = tab.locator("article").screenshot(style=TOP_ONLY)
    PICTURE.parent.mkdir(exist_ok=True)
    Image.open(io.BytesIO(screenshot)).convert("RGB").save(PICTURE, quality=58, subsampling=0, optimize=True)
    size = PICTURE.stat().st_size
    if size > MAX_BYTES:
        raise SystemExit(f"{PICTURE} takes {size} bytes, over {MAX_BYTES}. Lower its quality.")
    print(f"{PICTURE}: {size} bytes")


if __name__ == "__main__":
    main()
