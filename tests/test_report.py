"""Opens reports in headless Chromium, and reads them as their recipient would."""

import json
import os
import re
import subprocess
from collections import Counter

import numpy as np
import pytest
from conftest import BINARY, by_numpy
from export_cases import HOSTILE, tool
from playwright.sync_api import sync_playwright

QUIET = "gpu quic background-networking component-update sync"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        flags = [f"--disable-{what}" for what in QUIET.split()]
        yield playwright.chromium.launch(executable_path=tool("chromium"), args=flags)


@pytest.fixture
def report(evolute, browser):
    """Fits and opens the report. Whatever a test then does, the page may not fail or fetch."""
    page, events = browser.new_page(), []
    address = (evolute.folder / "report.html").as_uri()
    for event in ["console", "pageerror", "dialog"]:
        page.on(event, lambda what: events.append(what))
    page.on("request", lambda request: request.url == address or events.append(request.url))

    def open_report(columns, *words, generations=8):
        outputs = ["--report", "report.html", "--out", "model.json"]
        fit = evolute.fit(columns, *outputs, *words, generations=generations)
        page.goto(address)
        assert not re.search("NaN|inf", " ".join(attributes(page.locator("path"), "d")))
        return page, fit

    yield open_report
    page.close()
    assert events == []


def attributes(elements, name):
    return elements.evaluate_all("(all, name) => all.map(each => each.getAttribute(name))", name)


def card(page, title):
    return page.locator(".card:visible", has=page.get_by_role("heading", name=title))


def shown_formula(page):
    return card(page, "The formula of size").locator("pre").first.text_content()


def drawn_points(chart):
    """A chart's dots in the units of its axes, by its grid lines and their labels."""
    grid, *_ = attributes(chart.locator("path"), "d")
    labels = [text.replace("\u2212", "-") for text in chart.locator("text").all_text_contents()]
    across = [float(at) for at in re.findall(r"M([\d.]+) [\d.]+v", grid)]
    up = [float(at) for at in re.findall(r"M[\d.]+ ([\d.]+)h", grid)]
    corner = [float(chart.locator("svg").get_attribute(name)) for name in "xy"]
    moves = re.findall(r"m(-?\d+) (-?\d+)", chart.locator(".dots").get_attribute("d"))
    pixels = corner + np.cumsum(np.array(moves, dtype=float), axis=0)
    x = np.polyfit(across, np.array(labels[: len(across)], dtype=float), 1)
    y = np.polyfit(up, np.array(labels[-len(up) :], dtype=float), 1)
    return np.c_[np.polyval(x, pixels[:, 0]), np.polyval(y, pixels[:, 1])]


def assert_draws(chart, x, y):
    expected = np.c_[x, y]
    apart = np.abs(drawn_points(chart)[:, None] - expected) / np.ptp(expected, axis=0)
    distance = apart.max(axis=2)
    assert max(distance.min(axis=0).max(), distance.min(axis=1).max()) < 0.01


def noisy(rng, rows=120):
    a, b, c = rng.uniform(1, 3, (3, rows))
    return {"a": a, "b": b, "c": c, "y": a + 4 * b**2 + rng.normal(0, 0.1, rows)}


def test_picking_a_formula_shows_it_and_its_charts(report, rng):
    columns = noisy(rng)
    page, fit = report(columns)
    assert shown_formula(page) == fit["formula"]
    assert card(page, "The formula of size").locator("math").first.bounding_box()["width"] > 0
    for index, marks in [(2, "#front circle"), (3, "#front tbody tr")]:
        page.locator(marks).nth(index).click()
        assert shown_formula(page) == fit["front"][index]["formula"]
        predicted, y = by_numpy(shown_formula(page), columns), columns["y"]
        assert_draws(card(page, "Predicted against").locator(".chart"), y, predicted)
        assert_draws(card(page, "Residuals").locator(".chart"), predicted, y - predicted)
    page.locator("#front input:checked").press("ArrowDown")
    assert shown_formula(page) == fit["front"][4]["formula"]


def test_effects_are_in_order_and_rise_with_the_inputs(report, rng):
    page, _ = report(noisy(rng))
    charts = card(page, "The effect").locator(".chart")
    assert attributes(charts, "aria-label")[:2] == ["y against b", "y against a"]
    medians = [attributes(charts.nth(index).locator(".line"), "d")[-1] for index in range(2)]
    b, a = (float(path.split()[1]) - float(path.split()[-1]) for path in medians)
    assert a > 0
    assert b / a == pytest.approx(32 / 2, rel=0.1)
    assert card(page, "progress").locator(".line").get_attribute("d")


@pytest.mark.parametrize(
    "words", [["--weights", "c", "--ops", "/,sqrt", "--seed", 7], ["--model", "linear-gp"]]
)
def test_its_command_repeats_the_run(evolute, report, rng, words):
    target = "-it's $(echo y)"
    columns = {target if name == "y" else name: values for name, values in noisy(rng).items()}
    page, fit = report(columns, *words, "--time", 0.3, generations=1000)
    command = page.locator("#command").text_content() + " --json"
    path = {"PATH": f"{BINARY.parent}{os.pathsep}{os.environ['PATH']}"}
    again = subprocess.check_output(command, shell=True, cwd=evolute.folder, env=os.environ | path)
    assert json.loads(again)["front"] == fit["front"]


def test_headers_stay_text(report, rng):
    values = rng.uniform(1, 2, (4, 60))
    headers = [
        HOSTILE[0],
        "<img src=x onerror=alert(1)>",
        '" onclick="alert(1)',
        "{{ 7*7 }} </title>",
    ]
    page, _ = report(dict(zip(headers, [*values[:3], values[:3].prod(axis=0)], strict=True)))
    assert page.title() == f"A formula for {headers[3]}"
    assert page.locator("script").count() == 1
    assert page.locator("img, [onclick]").count() == 0
    for header in headers[:3]:
        assert header in card(page, "Inputs that").text_content()
        assert header in card(page, "The effect").text_content()


@pytest.mark.parametrize(
    "classes", [["no", "yes"], [HOSTILE[0], '"><img src=x>', "=1+1"], [3, 10, 20]]
)
def test_the_confusion_matrix_counts_the_predictions(evolute, report, rng, classes):
    a, b = rng.uniform(0, 1, (2, 200))
    codes = np.clip((a + rng.normal(0, 0.1, 200)) * len(classes), 0, len(classes) - 1).astype(int)
    observed = [str(classes[code]) for code in codes]
    page, fit = report({"a": a, "b": b, "kind": observed}, "--task", "classify", generations=3)
    predicted = evolute.json("predict", "model.json", "data.csv")["predictions"]
    counts, table = Counter(zip(observed, predicted, strict=True)), card(page, "Confusion")
    expected = [counts[down, across] for down in fit["classes"] for across in fit["classes"]]
    assert [int(cell) for cell in table.locator("td").all_text_contents()] == expected
    assert table.locator("tr").first.locator("th").all_text_contents()[1:-1] == fit["classes"]
    assert page.locator("img").count() == 0


def test_a_linear_program_is_shown_as_steps(report, rng):
    a, b = rng.uniform(1, 3, (2, 100))
    columns = {"a": a, "b": b, "y": np.sin(a * b + a) * (a * b + a)}
    page, fit = report(columns, "--model", "linear-gp", "--start", "sin(a*b + a)*(a*b + a)")
    index, member = next(each for each in enumerate(fit["front"]) if len(each[1]["steps"]) > 1)
    page.locator("#front tbody tr").nth(index).click()
    assert shown_formula(page).splitlines() == member["steps"]
    assert page.locator(".equations:visible > div").first.text_content() == "t1="


def test_a_constant_and_missing_values(report):
    page, _ = report({"x": [1, 2, np.nan, 4], "y": [5.0] * 4})
    assert shown_formula(page) == "5"
    assert "All 3 rows" in card(page, "Predicted against").text_content()
    assert "constant" in card(page, "The effect").text_content()


def test_a_large_table_gives_a_small_page_that_shows_its_outlier(evolute, report, rng):
    columns = {name: values.round(3) for name, values in noisy(rng, 200_000).items()}
    columns["y"][123_456] += 30
    page, _ = report(columns, generations=3)
    assert (evolute.folder / "report.html").stat().st_size < 600_000
    assert drawn_points(card(page, "Residuals").locator(".chart"))[:, 1].max() > 25
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
