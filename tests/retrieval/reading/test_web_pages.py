import io
import zipfile
from collections import Counter

import pytest

from retrieval.reading import as_text, read_html
from retrieval.reading.formats import html
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Row
from retrieval.tables.cells import Cell, Merged


@pytest.fixture
def shown(omissions):
    return lambda page: "".join(as_text(read_html(page, omissions=omissions))).strip()


def rows_of(page, omissions=None):
    parts = html.parts([page], Counter() if omissions is None else omissions)
    return [part.cells for part in parts if isinstance(part, Row)]


def book(chapter, **others):
    files = {
        "META-INF/container.xml": '<container><rootfile full-path="book/main.opf"/></container>',
        "book/main.opf": '<package><item id="a" href="text/a.xhtml"/><item id="b" href="b"/>'
        '<itemref idref="a"/><itemref idref="b"/></package>',
        "book/text/a.xhtml": chapter,
        **{f"book/{name}": content for name, content in others.items()},
    }
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return saved.getvalue()


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("10<sup>6</sup> of H<sub>2</sub>O on the 21<sup>st</sup>", "10⁶ of H₂O on the 21st"),
        ("<style>.c3{vertical-align:super}</style>10<span class=c3>6</span>", "10⁶"),
        ("<style>sup{vertical-align:baseline;top:-.5em}</style>10<sup><b>6</b></sup>", "10⁶"),
        ('10<span style="vertical-align:33%">6</span>', "10⁶"),
        ("<del>30</del><ins>60</ins> days, <s>not</s> paid", "~~30~~60 days, ~~not~~ paid"),
        ('<p style="text-decoration: underline line-through">Old</p>', "~~Old~~"),
        ('50 <font face="Symbol">m</font>g', "50 µg"),
        (
            "<span style='font:9pt Wingdings'>þ<b style='font-family:Arial'> Done</b></span>",
            "☑ Done",
        ),
        ("<math><mfrac><mn>1</mn><mn>2</mn></mfrac></math> tablet", r"\(\frac{1}{2}\) tablet"),
        ('<script type="math/tex">x^2</script>', r"\(x^2\)"),
        (
            "<math><mn>7</mn></math><span class=katex-html aria-hidden=true>7</span>",
            r"\(7\)",
        ),
        ("<input type=checkbox>Yes<input type=radio checked>No", "☐ Yes ☒ No"),
        ("Sum<input value=12><input type=password value=x><textarea>3</textarea>", "Sum 12 3"),
        ("<ol start=0><li>a<li value=7>b<li>c</ol>", "0. a\n7. b\n8. c"),
        ("<ol type=I start=4><li>a</ol><ol reversed start=2><li>b<li>c", "IV. a\n\n2. b\n1. c"),
        ("<ol style='list-style:lower-alpha'><li></li><li>x</ol>y", "b. x\n\ny"),
        (
            '$250<sup><a href="#n">[1]</a></sup><ol><li id=n>Net.</ol>',
            "$250[^1]\n\n[^1] Net.",
        ),
        (
            '5<a href="#n"><sup>2</sup></a><p><a name=n href="#back">2</a>Net.',
            "5[^2]\n\n[^2] Net.",
        ),
        ('See <a href="#n">part 2</a>.<p id=n>Two', "See part 2.\n\nTwo"),
        ("<svg><title>Tip</title><text>10</text><text>20</text></svg>", "10\n20"),
        ("<div style=display:flex><span>10</span><span>20</span></div>", "10 20"),
        ("<ruby>漢<rp>(</rp><rt>かん</rt><rp>)</rp></ruby>", "漢(かん)"),
        ("<html><body><p>One</p></body></html><p>Two</p>", "One\n\nTwo"),
    ],
)
def test_what_a_page_means_by_its_formatting_survives(shown, omissions, page, text):
    assert shown(page) == text
    assert not omissions


@pytest.mark.parametrize(
    "page",
    [
        "<p hidden>Secret <b>words</b></p>",
        '<p style="color:red; DISPLAY: none">Secret</p>',
        '<p style="visibility:hidden">Secret <b>words</b></p>',
        '<p style="font-size:0px">Secret</p>',
        "<style><!-- p.a, #b {display:none} --></style><p class='a z'>Secret</p>",
        "<style>.a > b {display:none}</style><p class=a><b>Secret</b></p>",
        "<style>@media screen{.a{display:none!important}}</style><p class=a style=display:flex>x",
        "<dialog>Secret</dialog>",
    ],
)
def test_hidden_text_is_left_out_and_counted(shown, omissions, page):
    assert shown(f"{page}<p>Open") == "Open"
    assert omissions == {Omitted.HIDDEN_TEXT: 1}


@pytest.mark.parametrize(
    "sheet",
    [
        "@media print{.a{display:none}}",
        "@media (max-width:600px){.a{display:none}}",
        ".a.on{display:block} .a{display:none}",
        ".closed .a{display:none}",
        "body > .a{display:none}",
        ".a:hover, .a::after{display:none}",
        "div{visibility:hidden} .a{visibility:visible}",
        "body{display:none}",
        ".a{display:" + "(" * 5000,
    ],
    ids=range(9),
)
def test_a_rule_that_does_not_hide_on_a_screen_hides_nothing(shown, omissions, sheet):
    page = f"<style>{sheet}</style><i class=closed hidden></i><div><p class='a on'>Open</div>"
    assert shown(page) == "Open"
    assert not omissions


@pytest.mark.parametrize(
    "page",
    [
        '<p style="color: white">Secret</p>',
        '<div bgcolor="#000"><font color="black">Secret</font></div>',
        '<style></style><p style="color: #f00; background: rgb(255, 0, 0)">Secret</p>',
        '<p style="position: absolute; left: -9999px">Secret</p>',
        '<p style="text-indent: -999em">Secret</p>',
    ],
)
def test_text_in_its_grounds_colour_or_off_the_screen_is_hidden(shown, omissions, page):
    assert shown(f"{page}<p>Open") == "Open"
    assert +omissions == {Omitted.HIDDEN_TEXT: 1}


@pytest.mark.parametrize(
    "page",
    [
        '<div style="background: navy"><p style="color: white">Open',
        '<div style="background: url(sky.png)"><p style="color: white">Open',
        '<link rel="stylesheet" href="dark.css"><p style="color: white">Open',
        '<p style="color: white; position: absolute">Open',
        '<p style="color: white"><a href="/">Open</a>',
        '<p style="left: -9999px; text-indent: -20px">Open',
    ],
)
def test_text_that_may_well_be_seen_is_read(shown, omissions, page):
    assert (shown(page), +omissions) == ("Open", {})


def test_menus_pictures_and_objects_are_counted_and_icons_are_not(shown, omissions):
    page = """<nav>Home</nav><img src=a alt="A red van"><img src=b width=1 height=1>
    <iframe src=c></iframe><select><option>Small<option selected>Large</select>"""
    assert shown(page) == "A red van Large"
    assert omissions == {Omitted.NAVIGATION: 2, Omitted.PICTURE: 1, Omitted.OBJECT: 1}


def test_spans_cover_their_places_and_end_with_their_section():
    page = """<table><tbody><tr><td colspan=2>700<td rowspan=0>Red<tr><td>a</tbody>
    <tr><td>b<td>c</table>"""
    assert rows_of(page) == [
        ["700", Cell("700", merged=Merged.LEFT), "Red"],
        ["a", "", Cell("Red", merged=Merged.ABOVE)],
        ["b", "c"],
    ]


def test_two_tables_of_one_header_do_not_read_as_one(shown):
    table = "<table><tr><th>Item<th>Sold<tr><td>Seal<td>{}</table>"
    text = shown(table.format(4) + table.format(9))
    assert text == "Item | Sold\nSeal | 4\n\nItem | Sold\nSeal | 9"


def test_a_hidden_row_is_counted_as_one(omissions):
    assert rows_of("<table><tr hidden><td>1<td>2<tr><td>3</table>", omissions) == [["3"]]
    assert omissions == {Omitted.HIDDEN_ROW: 1}


def test_spans_cannot_make_a_small_page_a_large_table(omissions):
    page = "<table><tr>" + "<td colspan=999 rowspan=999>x" * 200 + "<tr><td>y" * 200
    assert sum(map(len, rows_of(page, omissions))) < 50_000  # of 40 million
    assert omissions == {Omitted.DAMAGED: 1}


def test_text_after_very_deep_nesting_is_read_or_reported(shown, omissions):
    assert shown("<div>" * 5000 + "Deep") == "Deep" or omissions[Omitted.DAMAGED]


def test_a_book_is_read_with_its_style_sheets(text_of, omissions):
    chapter = """<html><head><title/><script src="a.js"/><link rel="stylesheet" href="../s"/></head>
    <body><p>10<span class="up">6</span><span class="key">Answer</span></p></body></html>"""
    sheet = ".up{vertical-align:super} .key{display:none}"
    assert text_of(book(chapter, s=sheet, b="<p>End</p>")) == "10⁶\n\nEnd"
    assert omissions == {Omitted.HIDDEN_TEXT: 1}


def test_a_missing_chapter_is_reported_and_the_rest_is_read(text_of, omissions):
    assert text_of(book("<p>One</p>")) == "One"
    assert omissions == {Omitted.DAMAGED: 1}
