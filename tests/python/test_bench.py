"""Tests bench(), and renders its HTML report in headless Chromium."""

import json
from xml.etree import ElementTree

import pytest

import sparsewire
from browser import open_page
from matrices import make_random_csr

A = make_random_csr(12, 12, 5)
SMALL = {"operations": ["spgemm"], "dtypes": ["f64"], "threads": 1}
MARKUP = '</script><img src=x onerror="document.title=1"><!--'


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    with open_page(tmp_path_factory.mktemp("browser")) as opened_page:
        yield opened_page


def test_bench_returns_a_run_that_is_a_valid_baseline(engine, tmp_path):
    options = SMALL | {"operations": "spmm", "vectors": 3, "repeat": 3, "label": "board"}
    fractions = []
    run = engine.bench({"A": A}, progress=fractions.append, **options)
    assert fractions == sorted(fractions) and fractions[-1] == 1
    (case,) = run["cases"]
    assert (run["label"], run["repeat"], case["products"]) == ("board", 3, 3 * A.nnz)
    assert ("server" in run) == (engine is not sparsewire)

    (tmp_path / "run.json").write_text(json.dumps(run))
    options |= {"baseline": tmp_path / "run.json", "tolerance": 1e12}
    compared = engine.bench({"A": A.tocsc()}, **options)
    assert (compared["baseline"]["matched_cases"], compared["baseline"]["changes"]) == (1, [])
    with pytest.warns(UserWarning, match='the matrix "A"'):
        assert "baseline" not in engine.bench({"A": A.T}, **options)


def test_bench_accepts_a_complex_matrix():
    run = sparsewire.bench({"A": A * (1 + 2j)}, repeat=1, **SMALL)
    assert " c128 " in run["matrices"][0]["fingerprint"] and len(run["cases"]) == 1


@pytest.mark.parametrize(
    "keywords",
    [
        {"matrices": [A]},
        {"matrices": {}},
        {"operations": ["sum"]},
        {"dtypes": []},
        {"repeat": -1},
        {"scale": 0},
        {"threads": -1},
        {"vectors": 0},
        {"label": 1},
        {"baseline": 1},
        {"tolerance": 5},
        {"html": "missing/report.html"},
        {"policy": "tiled"},
    ],
    ids=lambda keywords: next(iter(keywords)),
)
def test_bench_rejects_an_invalid_argument_by_name(keywords):
    with pytest.raises((TypeError, ValueError), match=next(iter(keywords))):
        sparsewire.bench(**keywords)


def test_an_exception_in_the_progress_callback_cancels_bench(engine):
    with pytest.raises(ZeroDivisionError):
        engine.bench({"A": A}, repeat=10**6, progress=lambda _: 1 / 0)


def test_the_report_draws_its_charts_and_keeps_names_as_text(page, tmp_path):
    options = SMALL | {"operations": "spgemm,microbenchmarks", "threads": 2, "scale": 0.001}
    matrices = {MARKUP: A, "second": A.T}
    baseline = sparsewire.bench(matrices, repeat=1, **options) | {"cpu_model": "<b>other</b>"}
    (tmp_path / "baseline.json").write_text(json.dumps(baseline))
    report = tmp_path / "report.html"
    options |= {"baseline": tmp_path / "baseline.json", "html": report, "label": MARKUP}
    run = sparsewire.bench(matrices, repeat=1, **options)

    page.load_url(report.as_uri())
    assert not page.get_texts("img, b, link, iframe")
    markup = page.evaluate_script("document.querySelector('main').innerHTML")
    assert "NaN" not in markup and "undefined" not in markup
    for element_id in ("summary", "speedup", "bandwidth", "baseline", "matrices"):
        assert MARKUP in page.get_texts(f"#{element_id} *"), element_id
    assert "<b>other</b>" in page.get_texts("#baseline")[0]
    assert_speedups_are_drawn(page, run["cases"][0])
    assert ("ideal" in page.get_texts("#scaling text")) == (run["threads"] > 1)
    assert "Modelled X60" in page.get_texts("#microbenchmarks th")

    for chart_id in ("baseline", "speedup", "scaling", "bandwidth"):
        path = page.download_by_click(f"#{chart_id} button")
        assert path.name == f"{chart_id}.svg"
        elements = ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")
        saved_texts = ["".join(element.itertext()) for element in elements]
        assert saved_texts == page.get_texts(f"#{chart_id} text")


def assert_speedups_are_drawn(page, case):
    speedups = [row["speedup"] for row in case["kernels"] if "speedup" in row]
    drawn = [float(text[:-1]) for text in page.get_texts("#speedup text") if text.endswith("×")]
    assert drawn[: len(speedups)] == pytest.approx(speedups, abs=0.006)


def test_the_controls_of_the_report_select_a_case_that_its_address_restores(page, tmp_path):
    options = {"operations": "spgemm,spmv", "dtypes": "f64,f32", "threads": 2, "repeat": 1}
    run = sparsewire.bench({"A": A}, html=tmp_path / "report.html", **options)
    page.load_url((tmp_path / "report.html").as_uri())
    assert_speedups_are_drawn(page, run["cases"][0])
    for control_id in ("operation", "dtype", "threads"):
        page.evaluate_script(f"document.getElementById('{control_id}').focus()")
        page.press_key("ArrowDown", 40)
        assert page.evaluate_script("document.activeElement.id") == control_id
    assert "SpMV, f32" in page.get_texts("#speedup")[0]
    assert_speedups_are_drawn(page, run["cases"][-1])

    address = page.evaluate_script("location.href")
    page.load_url("about:blank")
    page.load_url(address)
    assert_speedups_are_drawn(page, run["cases"][-1])
