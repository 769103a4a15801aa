"""The brief's sentences, for forecasts of known shapes."""

import pytest

pytestmark = pytest.mark.xdist_group("report over seasons")
# Gives the chosen forecast flat reports of 100, these medians, and a peak.
DESCRIBE = """([medians, peak]) => {
  const spread = (median, levels) => levels.map((level) => median + 20 * (level - 0.5));
  Object.assign(chosen, { peak, reported: () => 100, corrected: () => null });
  chosen.quantiles = medians.map((median) => spread(median, DATA.levels));
  chosen.bands = medians.map((median) => spread(median, [0.025, 0.25, 0.5, 0.75, 0.975]));
  chosen.trend = chosen.findTrend();
  showSentences(chosen);
}"""
COURSES = {
    (120, 140, 160, 180): ("Ahead: very likely rising through Feb 8", "rises to 180 by Feb 22.", "median passes it"),
    (120, 140, 110, 80): (
        "Ahead: very likely rising through Feb 8",
        "rises to 140 by Feb 8, then falls to 80 by Feb 22.",
    ),
    (80, 60, 70, 95): (
        "Ahead: very likely falling",
        "falls to 60 by Feb 8, then rises to 95 by Feb 22.",
        "does not pass",
    ),
    (160, 130, 110, 90): ("Ahead: no clear trend", "rises to 160 by Feb 1, then falls to 90 by Feb 22."),
    (100, 103, 130, 170): ("Ahead: no clear trend through Feb 8", "rises to 170 by Feb 22."),
    (110, 70, 60, 50): ("Ahead: very likely falling through Feb 8, after a rise at first",),
    (100, 100, 100, 100): ("Ahead: no clear trend", "stays about level", "does not pass"),
}
PEAKS = [
    ((60, 65, 70, 97), {"passed": 0.1, "week": "2025-03-29", "chance": 0.2}, False),
    ((80, 60, 50, 40), {"passed": 0.1, "week": "2025-03-29", "chance": 0.2}, True),
    ((120, 140, 160, 180), {"passed": 0.9}, True),
    ((120, 140, 160, 180), {"passed": 0.1, "week": "2025-03-01", "chance": 0.3}, False),
    ((120, 140, 160, 180), {"passed": 0.1, "week": "2025-02-01", "chance": 0.3}, True),
    ((120, 140, 160, 180), {"size": [90, 110, 120, 130, 200]}, True),
    ((80, 60, 50, 40), {"passed": 0.9, "size": [100, 100, 100, 100, 120]}, False),
    ((80, 60, 50, 40), {"passed": 0.2, "week": "2025-02-15", "chance": 0.3}, True),
]


def test_the_words_follow_the_median_and_own_up_to_a_peak_that_does_not(reader, clinics):
    reader.open(clinics.report / "index.html")
    for medians, phrases in COURSES.items():
        reader.page.evaluate(DESCRIBE, [list(medians), None])
        assert [phrase for phrase in phrases if phrase not in reader.text("#forecast")] == []
    for medians, peak, disagrees in PEAKS:
        reader.page.evaluate(DESCRIBE, [list(medians), peak])
        assert ("The chart does not bear this out" in reader.text("#outlook")) == disagrees, peak
