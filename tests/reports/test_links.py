"""Addresses, links and the browser's history."""

import pytest

from tests import worlds

pytestmark = pytest.mark.xdist_group("report")
COVID = "wk inc covid hosp"
VIEWS = {
    "index": {"round": str(worlds.ROUNDS[1]), "target": COVID, "location": "48"},
    "backtests": {"scale": "log", "location": "48"},
    "revisions": {"round": str(worlds.ROUNDS[1]), "signal": COVID, "location": "48"},
}


@pytest.mark.parametrize("page", VIEWS)
def test_each_choice_is_a_step_of_the_history_and_its_address_names_the_whole_view(reader, backtested, page):
    reader.open(backtested.report / f"{page}.html")
    steps = [(reader.chosen(), reader.text("main"))]
    for name, value in VIEWS[page].items():
        reader.choose(**{name: value})
        steps.append((reader.chosen(), reader.text("main")))
    address = reader.page.url
    assert dict(reader.page.evaluate("[...new URLSearchParams(location.hash.slice(1))]")) == steps[-1][0]
    for step in reversed(steps[:-1]):
        reader.follow(reader.page.go_back)
        assert (reader.chosen(), reader.text("main")) == step
    reader.follow(reader.page.go_forward)
    assert reader.chosen() == steps[1][0]
    reader.page.goto("about:blank")
    reader.page.goto(address)
    reader.wait()
    assert (reader.chosen(), reader.text("main")) == steps[-1]


def test_a_second_link_replaces_the_first_and_an_unknown_one_is_named(reader, backtested):
    reader.open(backtested.report / "index.html")
    usual = reader.chosen()
    reader.paste(f"#target={COVID}&location=48&threshold=20")
    assert reader.table("numbers").columns[1] == "Chance above 20"
    reader.paste(f"#round={worlds.ROUNDS[0]}")
    assert reader.chosen() == usual | {"round": str(worlds.ROUNDS[0])}
    assert (reader.page.input_value("#threshold"), reader.page.is_visible("#unknown")) == ("", False)

    reader.paste("#location=<b>99</b>&round=2020-01-04&state=06")
    said = reader.text("#unknown")
    assert "no location “<b>99</b>”. It shows United States instead" in said
    assert ("no round “2020-01-04”" in said, "no choice called “state”" in said) == (True, True)
    reader.choose(location="06")
    assert not reader.page.is_visible("#unknown")
    assert "2020" not in reader.page.url

    reader.open(backtested.report / "studies.html", "#study=gone")
    assert "no study “gone”. It shows views instead" in reader.text("#unknown")


def test_the_map_brings_the_chart_into_sight_and_typing_is_one_step(reader, backtested):
    reader.open(backtested.report / "index.html")
    reader.click("#tiles [data-location='48']")
    assert (reader.sees("#subject"), reader.sees("#fan")) == (True, True)
    address = reader.page.url
    reader.page.press(".skip", "Enter")
    reader.page.locator("#threshold").press_sequentially("150")
    reader.wait()
    assert reader.page.url == f"{address}&threshold=150"
    reader.follow(reader.page.go_back)
    assert (reader.page.url, reader.page.input_value("#threshold")) == (address, "")
