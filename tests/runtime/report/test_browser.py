import shutil

import pytest
from drawn_results import drawn_result, write_results

from edgeretina_runtime.report import write_report
from edgeretina_runtime.report.pictures import save_pictures
from edgeretina_runtime.results.result import Quality

ODD_NAME = "<b>\"眼\" #1 50% &amp; 'x'.jpg"


@pytest.fixture
def tab():
    playwright = pytest.importorskip("playwright.sync_api", reason="needs the playwright package")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])
        yield browser.new_page()
        browser.close()


def test_a_reader_sorts_pages_filters_prints_and_opens_a_photo(tab, tmp_path):
    rows = [
        drawn_result(source=f"{n}.jpg", outcome="no_finding", quality=Quality(n / 100, [], [])).to_dict()
        for n in range(1, 31)
    ]
    files = save_pictures(drawn_result(), tmp_path, "眼 #1 50%", masks=True)
    rows.append(drawn_result(source=f"</script></noscript>/{ODD_NAME}").to_dict() | {"files": files})
    rows.append({"source": "broken.jpg", "error": "It is cut short."})
    write_results(tmp_path, rows)
    write_report(tmp_path)
    requests, errors = [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("pageerror", lambda error: errors.append(error))
    tab.goto((tmp_path / "report.html").as_uri())
    names = tab.locator("#photos a:visible").all_inner_texts

    def press(name):
        tab.get_by_role("button", name=name).click()

    assert names() == [ODD_NAME, "broken.jpg", *(f"{n}.jpg" for n in range(1, 19))]

    press("Quality")
    assert names() == [f"{n}.jpg" for n in range(1, 21)]
    press("Quality")
    press("Next")
    assert names() == [*(f"{n}.jpg" for n in range(11, 0, -1)), "broken.jpg"]

    press("No finding")
    tab.emulate_media(media="print")
    assert names() == [f"{n}.jpg" for n in range(30, 0, -1)]
    tab.emulate_media(media="screen")

    press("All photos")
    tab.get_by_role("searchbox").fill("眼 REFER")
    assert names() == [ODD_NAME]

    tab.get_by_role("link", name=ODD_NAME).click()
    sheet = tab.locator("article:target")
    assert sheet.locator("h2").inner_text() == f"Refer {ODD_NAME}"
    load = "pictures => Promise.all(pictures.map(each => each.decode().then(() => each.naturalWidth > 0)))"
    assert sheet.locator("img").evaluate_all(load) == [True] * 3
    assert all(url.startswith(tmp_path.as_uri()) for url in requests)
    assert not errors
