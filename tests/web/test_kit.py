import csv
import io
import itertools
import re
from datetime import UTC, datetime
from pathlib import Path

from django.conf import settings
from django.template import Context, Template
from django.utils import translation
from hypothesis import given
from hypothesis import settings as limits
from hypothesis import strategies as st

from spotweb.ui import charts, sheets


def draw(source, **context):
    return Template("{% load ui %}" + source).render(Context(context))


@limits(max_examples=60)
@given(st.text("=+-@ \t\r\n\"',;a1"))
def test_no_text_becomes_a_formula_or_another_cell(text):
    content = sheets.download("a.csv", ["a", "b"], [[text, -1]]).getvalue().decode()
    _header, (cell, number) = csv.reader(io.StringIO(content, newline=""))
    assert cell in (text, f"'{text}") and number == "-1"
    assert not cell.lstrip().startswith(("=", "+", "-", "@"))


def test_a_csv_reads_its_rows_only_as_it_sends_them():
    numbers = itertools.count()
    next(iter(sheets.download("a.csv", ["n"], ([number] for number in numbers))))
    assert next(numbers) <= sheets.ROWS_PER_CHUNK


@limits(max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 10**7), st.decimals(0, 100, places=3)), max_size=20))
def test_bars_stay_inside_their_chart(columns):
    series = {"a": [a for a, _ in columns], "b": [b for _, b in columns]}
    chart = charts.bars("title", [str(place) for place in range(len(columns))], series)
    assert len(chart.bars) == len(columns)
    for bar in chart.bars:
        assert 0 < bar.x < 100 - chart.bar_width
        assert all(block.y >= 0 and block.y + block.height <= 100.02 for block in bar.blocks)


def test_a_chart_keeps_its_decimal_points_in_italian():
    with translation.override("it"):
        assert 'height="37.5%"' in draw("{% bar_chart chart %}", chart=charts.bars("t", ["x"], {"a": [1.5], "b": [2]}))


def test_components_keep_text_as_text():
    source = "{% badge it %}{% copyable it it %}{% dialog_button it it it %}{% driver_label it %}{{ it|local_times }}"
    assert "<b" not in draw(source, it='"><b>').replace("<button", "")


def test_a_time_reads_as_utc_until_the_browser_converts_it():
    shown = draw("{% local_time at %}", at=datetime(2027, 1, 4, 10, 2, tzinfo=UTC))
    assert 'datetime="2027-01-04T10:02:00.000Z"' in shown and ">2027-01-04 10:02:00 UTC<" in shown


def test_no_template_needs_what_the_content_security_policy_forbids():
    forbidden = re.compile(r"<style|\sstyle=\"[^\"]*:|\son[a-z]+=|hx-on|<script(?![^>]*\ssrc=)")
    pages = [path for path in Path(settings.ASSETS, "templates").rglob("*.html") if path.parent.name != "mail"]
    assert pages and not [path for path in pages if forbidden.search(path.read_text())]
