import re
import shutil

import pytest
from drawn_results import drawn_patient, drawn_result, drawn_row, write_results

from edgeretina_runtime.report import page
from edgeretina_runtime.report.pictures import save_pictures

ODD_NAME = "<b>\"眼\" #1 50% &amp; 'x'" + "x" * 80 + ".jpg"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="needs the playwright package")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def out(tmp_path_factory, screener):
    """Patient 1 is referred, 2 urgently, 3 to 60 are cleared, and one referred photo has no patient."""
    out = tmp_path_factory.mktemp("out")
    files = save_pictures(drawn_result(), out, "眼 #1 50%", masks=True)
    rows = [row | {"files": files} for row in drawn_patient("1", "refer", "no_finding", Name="A. Example")]
    rows += [row | {"urgent": True} for row in drawn_patient("2", "refer")]
    rows += [row for number in range(3, 61) for row in drawn_patient(str(number), "no_finding", "no_finding")]
    rows.append(drawn_row(source=f"</script></noscript>/{ODD_NAME}", files=files))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(page, "SHEETS_PER_PART", 40)  # so that patient 1's sheet is loaded from `sheets/`
        write_results(out, rows, screener.pipeline)
    return out


@pytest.fixture
def tab(browser, out):
    tab, requests, errors = browser.new_page(), [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("pageerror", lambda error: errors.append(error))
    tab.goto((out / "report.html").as_uri())
    yield tab
    tab.close()
    assert not errors and all(url.startswith(out.as_uri()) for url in requests)


def names(tab):
    return tab.locator("#lines a:visible").all_inner_texts()


def open_sheet(tab, name):
    tab.get_by_role("link", name=name, exact=True).click()
    tab.locator("#sheet h2", has_text=name).wait_for()
    return tab.locator("#sheet")


def test_a_reader_pages_sorts_filters_and_finds_one_patient(tab):
    assert names(tab) == ["2", "1", ODD_NAME, *map(str, range(3, 50))]
    tab.get_by_role("button", name="Next").click()
    assert names(tab) == [*map(str, range(50, 61))]
    tab.get_by_role("button", name="1 Urgent", exact=True).click()
    assert names(tab) == ["2"]
    tab.get_by_role("button", name="Refer").click()
    assert names(tab) == ["2", "1", ODD_NAME]
    tab.get_by_role("combobox").select_option("name")
    assert [name for name in names(tab) if name != ODD_NAME] == ["1", "2"]
    tab.get_by_role("button", name="All").click()
    for text, found in (("1", "1"), ("patient 5", "5"), ("example", "1"), ("眼 GLAUCOMA", ODD_NAME)):
        tab.get_by_role("searchbox").fill(text)
        assert names(tab) == [found]


def test_back_keeps_the_filter_and_the_search(tab):
    tab.get_by_role("button", name="No finding").click()
    tab.get_by_role("searchbox").fill("9l.jpg")
    for go_back in (tab.go_back, tab.get_by_role("link", name="Worklist").click):
        open_sheet(tab, "19")
        go_back()
        tab.locator("#lines").wait_for()
        assert names(tab) == ["9", "19", "29", "39", "49", "59"]
        assert "No finding" in tab.get_by_role("button", pressed=True).inner_text()


def test_a_sheet_shows_both_eyes_untouched_and_large_and_the_overlay_on_request(tab):
    photos = open_sheet(tab, "1").locator(".photo > figure img:visible")
    describe = "all => Promise.all(all.map(each => each.decode().then(() => [each.src, each.width])))"
    assert [("/previews/" in url, width > 500) for url, width in photos.evaluate_all(describe)] == [
        (True, True)
    ] * 2
    tab.get_by_label("Show the overlay").check()
    assert ["/overlays/" in url for url, _ in photos.evaluate_all(describe)] == [True] * 2


def test_a_sheet_prints_alone_on_one_page_and_the_list_prints_whole(tab):
    tab.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert len(names(tab)) == 61
    open_sheet(tab, "1")
    assert len(re.findall(rb"/Type /Page\b", tab.pdf(format="A4"))) == 1
    tab.emulate_media(media="print")
    printed = tab.locator("body").inner_text()
    assert all(text in printed for text in ("Patient 1", "A. Example", "2026", "Reviewed by"))
    assert "Worklist" not in printed and ODD_NAME not in printed


@pytest.mark.parametrize("name", ["1", ODD_NAME], ids=["patient", "photo"])
def test_no_page_scrolls_sideways_on_a_phone(tab, name):
    tab.set_viewport_size({"width": 320, "height": 640})
    assert tab.evaluate("document.documentElement.scrollWidth") == 320
    open_sheet(tab, name)
    tab.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
    tab.get_by_label("Show the overlay").check()
    assert tab.evaluate("document.documentElement.scrollWidth") == 320
