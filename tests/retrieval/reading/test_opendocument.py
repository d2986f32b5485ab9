import io
import zipfile

import pytest
from PIL import Image

from retrieval.reading import UnreadableError

SPACES = " ".join(
    f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for prefix, name in {
        **{name: name for name in "office text style table form chart presentation".split()},
        "draw": "drawing",
        "number": "datastyle",
        "svg": "svg-compatible",
    }.items()
) + (
    ' xmlns:xlink="http://www.w3.org/1999/xlink" xmlns:dc="http://purl.org/dc/elements/1.1/"'
    ' xmlns:field="urn:openoffice:names:experimental:ooo-ms-interop:xmlns:field:1.0"'
    ' xmlns:x="urn:another"'
)


def content(body, kind="text", styles="", masters=""):
    return (
        f'<?xml version="1.0"?>\n<office:document {SPACES}>'
        f"<office:automatic-styles>{styles}</office:automatic-styles>"
        f"<office:master-styles>{masters}</office:master-styles>"
        f"<office:body><office:{kind}>{body}</office:{kind}></office:body></office:document>"
    )


def package(main, others=None):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, member in {"content.xml": main, **(others or {})}.items():
            archive.writestr(name, member)
    return file.getvalue()


def style(name, settings, family="text", parent="", group="text"):
    names = f'style:name="{name}" style:family="{family}" style:parent-style-name="{parent}"'
    return f"<style:style {names}><style:{group}-properties {settings}/></style:style>"


def p(text):
    return f"<text:p>{text}</text:p>"


def span(name, text):
    return f'<text:span text:style-name="{name}">{text}</text:span>'


def note(label, text):
    citation = f"<text:note-citation>{label}</text:note-citation>"
    return f"<text:note>{citation}<text:note-body>{p(text)}</text:note-body></text:note>"


def box(text, settings=""):
    return f"<draw:frame {settings}><draw:text-box>{p(text)}</draw:text-box></draw:frame>"


def row(*cells, settings=""):
    cells = (c if "<" in c else f"<table:table-cell>{p(c)}</table:table-cell>" for c in cells)
    return f"<table:table-row {settings}>{''.join(cells)}</table:table-row>"


def listed(*items, settings='text:style-name="L"'):
    inner = "".join(f"<text:list-item>{item}</text:list-item>" for item in items)
    return f"<text:list {settings}>{inner}</text:list>"


OBJECT = (
    '<draw:frame><draw:object xlink:href="./Object 1"/>'
    '<draw:image xlink:href="./ObjectReplacements/Object 1"/></draw:frame>'
)
TICKED = (
    '<field:fieldmark field:type="vnd.oasis.opendocument.field.FORMCHECKBOX">'
    '<field:param field:name="Checkbox_Checked" field:value="true"/></field:fieldmark>'
)
LOOKS = (
    style("Up", 'style:text-position="super 58%"')
    + style("Heir", "", parent="Up")
    + style("Down", 'style:text-position="-33% 58%"')
    + style("Out", 'style:text-line-through-style="solid"')
    + style("In", 'style:text-line-through-style="none"')
    + style("Greek", 'style:font-name="Symbol"')
    + style("Hidden", 'text:display="none"')
)
LEVELS = (
    '<text:{0} text:level="1" style:num-format="1" style:num-suffix="."/>'
    '<text:{0} text:level="2" style:num-format="a" text:display-levels="2"/>'
)
NUMBERING = (
    f'<text:list-style style:name="L">{LEVELS.format("list-level-style-number")}</text:list-style>'
    f"<text:outline-style>{LEVELS.format('outline-level-style')}</text:outline-style>"
)


@pytest.fixture
def lines(blocks_of):
    def lines(body, kind="text", styles=LOOKS, masters="", others=None, **options):
        blocks = blocks_of(package(content(body, kind, styles, masters), others), **options)
        return [line for b in blocks for line in b.text.splitlines()]

    return lines


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("10" + span("Heir", "6"), "10⁶"),
        (f"H{span('Down', '2')}O", "H₂O"),
        (span("Out", "30" + span("In", "60")), "~~30~~60"),
        (f"50<text:s/>{span('Greek', 'm')}g", "50 µg"),
        ('<text:date text:date-value="2024-05-01">1 May</text:date>', "1 May"),
        (f"{TICKED} No", "☒ No"),
    ],
)
def test_formatting_that_has_a_meaning_is_kept(lines, omissions, text, expected):
    assert lines(p(text)) == [expected]
    assert not omissions


@pytest.mark.parametrize(
    "hidden",
    [
        p(span("Hidden", "Secret" + note("1", "Secret") + box("Secret"))),
        p('<text:hidden-paragraph text:is-hidden="true"/>Secret'),
        p('<text:hidden-text text:is-hidden="true" text:string-value="Secret"/>'),
        f'<text:section text:display="none">{p("Secret")}{p("")}</text:section>',
        p(box("Secret", 'draw:display="none"')),
    ],
)
def test_hidden_text_is_counted_and_left_out(lines, omissions, hidden):
    assert lines(hidden + p("Open")) == ["Open"]
    assert omissions == {"hidden_text": 1}


def test_an_unknown_element_is_counted_if_it_holds_text(lines, omissions):
    assert lines(f"<x:new>A</x:new><x:empty/>{p('Open<x:new>B</x:new>')}") == ["Open"]
    assert omissions == {"unknown": 2}


@pytest.mark.parametrize(
    ("deleted", "expected"),
    [
        (f"<office:change-info><dc:creator>Al</dc:creator></office:change-info>{p(30)}", "~~30~~"),
        (f"<office:change-info><x:move-id>2</x:move-id></office:change-info>{p(30)}", ""),
        (p("") + p(""), ""),
    ],
    ids=["deleted", "moved", "joined"],
)
def test_a_tracked_deletion_is_struck_at_its_place(lines, deleted, expected):
    changes = (
        '<text:tracked-changes><text:changed-region text:id="c">'
        f"<text:deletion>{deleted}</text:deletion></text:changed-region></text:tracked-changes>"
    )
    body = changes + p("Notice") + p('In <text:change text:change-id="c"/>60 days')
    assert lines(body) == ["Notice", f"In {expected}60 days"]


def test_notes_and_comments_have_distinct_marks(lines):
    comment = f"<office:annotation><dc:creator>Al</dc:creator>{p('Old')}</office:annotation>"
    assert lines(p(f"$250{note(1, 'Net')} or 9{note(1, 'Gross')}{comment}")) == [
        "$250[^1] or 9[^1-2][^comment 1]",
        *("Notes", "[^1] Net", "[^1-2] Gross", "Comments", "[^comment 1] Al: Old"),
    ]


def test_a_comments_mark_does_not_cut_a_number(lines):
    comment = f"<office:annotation>{p('Old')}</office:annotation>"
    assert lines(p(f"Pay 1{comment}2.50 now"))[0] == "Pay 12.50[^comment 1] now"


def test_lists_and_headings_are_numbered(lines):
    body = (
        listed(p("A") + listed(p("B"), p("C"), settings=""), p("D") + p("More"))
        + '<text:h text:outline-level="1">Part</text:h><text:h text:outline-level="2">Bit</text:h>'
        + listed(p("E"), settings='text:style-name="L" text:continue-numbering="true"')
        + listed(p("F"))
    )
    assert lines(body, styles=NUMBERING) == [
        *("1. A", "1.a B", "1.b C", "2. D", "More", "1. Part", "1.a Bit", "3. E", "1. F")
    ]


def test_a_table_keeps_its_spans_and_repeats_and_leaves_out_hidden_rows(lines, omissions):
    tall = f'<table:table-cell table:number-rows-spanned="2">{p("Red")}</table:table-cell>'
    twice = f'<table:table-cell table:number-columns-repeated="2">{p("Cy")}</table:table-cell>'
    rows = (
        f"<table:table-header-rows>{row('Team', 'Name')}</table:table-header-rows>"
        + row(tall, "Al")
        + row("<table:covered-table-cell/>", "Bo")
        + row("Secret", settings='table:visibility="collapse"')
        + row(twice)
        + row("<table:table-cell/>", settings='table:number-rows-repeated="999999999"')
    )
    assert lines(f"<table:table>{rows}</table:table>") == ["Red | Al", "Red | Bo", "Cy | Cy"]
    assert omissions == {"hidden_row": 1}


def test_a_form_shows_its_ticks_and_no_password(lines):
    controls = (
        '<form:checkbox form:id="a" form:label="Approved"/>'
        '<form:checkbox form:id="b" form:label="Rejected" form:current-state="checked"/>'
        '<form:password form:id="c" form:value="Secret"/>'
    )
    shapes = "".join(f'<draw:control draw:control="{key}"/>' for key in "abc")
    body = f"<office:forms><form:form>{controls}</form:form></office:forms>{p(shapes)}"
    assert lines(body) == ["☐ Approved ☒ Rejected"]


def test_a_box_follows_the_paragraph_that_anchors_it(lines):
    assert lines(p(f"Be{box('Boxed')}fore")) == ["Before", "Boxed"]


def test_a_formula_stands_in_its_line(lines, omissions):
    math = "<math><mfrac><mn>1</mn><mn>2</mn></mfrac></math>"
    read = lines(p(f"Give {OBJECT} tablet."), others={"Object 1/content.xml": math})
    assert (read, omissions) == ([r"Give \(\frac{1}{2}\) tablet."], {})


def test_an_embedded_document_is_read_and_a_missing_one_counted(lines, omissions):
    assert lines(p(OBJECT), others={"Object 1/content.xml": content(p("Inner"))}) == ["Inner"]
    assert (lines(p(OBJECT)), omissions) == ([], {"object": 1})


def test_a_chart_gives_the_series_that_it_draws_each_with_its_x(lines):
    def series(y, x):
        return (
            f'<chart:series chart:values-cell-range-address="local-table.${y}$2:.${y}$2" '
            f'chart:label-cell-address="local-table.${y}$1" chart:style-name="S">'
            f'<chart:domain table:cell-range-address="local-table.${x}$2:.${x}$2"/></chart:series>'
        )

    values = (f'<table:table-cell office:value="{value}"/>' for value in (0, 1, 0.1, 50, 0.07, 9))
    chart = (
        f"<chart:chart><chart:title>{p('Churn')}</chart:title>"
        f"<chart:plot-area>{series('C', 'B')}{series('E', 'D')}</chart:plot-area>"
        f"<table:table>{row('', 'x', 'Old', 'x', 'New', 'Undrawn')}{row(*values)}</table:table>"
        "</chart:chart>"
    )
    styles = (
        '<number:percentage-style style:name="N"><number:number/><number:text>%</number:text>'
        '</number:percentage-style><style:style style:name="S" style:family="chart" '
        f'style:data-style-name="N"><chart:label-separator>{p(";")}</chart:label-separator>'
        "</style:style>"
    )
    others = {"Object 1/content.xml": content(chart, "chart", styles)}
    assert lines(p(OBJECT), others=others) == ["Chart: Churn", "1 | 10%", "50 | 7%"]


def test_only_the_headers_of_pages_in_use_are_read(lines):
    masters = "".join(
        f'<style:master-page style:name="{name}"><style:header>{p(name)}</style:header>'
        f'<style:footer style:display="false">{p("Off")}</style:footer></style:master-page>'
        for name in ("Unused", "Standard")
    )
    assert lines(p("Body"), masters=masters) == ["Body", "Headers and footers", "Standard"]


def test_pasted_scans_are_read_in_order_or_counted(lines, omissions):
    scans = {}
    for name, width in (("z.png", 300), ("a.png", 400)):
        Image.new("RGB", (width, 300)).save(file := io.BytesIO(), "PNG")
        scans[name] = file.getvalue()
    body = "".join(p(f'<draw:frame><draw:image xlink:href="{n}"/></draw:frame>') for n in scans)
    assert (lines(body, others=scans), omissions) == ([], {"picture": 2})
    read = lines(body, others=scans, ocr=lambda image: [(f"Wide {image.width}", (0, 0, 90, 20))])
    assert (read, omissions) == (["Wide 300", "Wide 400"], {})


def test_slides_are_pages_with_what_their_master_shows(blocks_of, omissions):
    styles = style("Off", 'presentation:visibility="hidden"', "drawing-page", group="drawing-page")
    styles += style(
        "On", 'presentation:display-footer="true"', "drawing-page", group="drawing-page"
    )
    master = (
        box("Click to edit", 'presentation:class="title"')
        + box("Internal")
        + box("<presentation:footer/>", 'presentation:class="footer"')
    )
    title = box("Plan", 'presentation:class="title"')
    body = (
        '<presentation:footer-decl presentation:name="f">Draft</presentation:footer-decl>'
        f'<draw:page draw:style-name="Off">{box("Secret")}</draw:page>'
        '<draw:page draw:style-name="On" draw:master-page-name="M" '
        'presentation:use-footer-name="f">'
        f"<draw:g>{box('Grow')}</draw:g>{title}<x:annotation>{p('Really?')}</x:annotation>"
        f"<presentation:notes>{box('Smile')}</presentation:notes></draw:page>"
    )
    masters = f'<style:master-page style:name="M">{master}</style:master-page>'
    blocks = blocks_of(package(content(body, "presentation", styles, masters)))
    assert [b.text for b in blocks] == [
        *("Plan", "Grow", "Internal", "Draft", "Notes: Smile", "[^comment 1] Really?")
    ]
    assert {(b.page, b.heading) for b in blocks} == {(2, "Plan")}
    assert omissions == {"hidden_slide": 1}


def test_the_flat_form_is_read_as_a_document(text_of):
    assert text_of(content(p("10" + span("Up", "6")), styles=LOOKS), "limits.xml") == "10⁶"


@pytest.mark.parametrize(
    ("file", "code"),
    [
        (package("?", {"META-INF/manifest.xml": "<m><f><encryption-data/></f></m>"}), "locked"),
        (package(content(p("Cut"))[:-40]), "damaged"),
        (package("<other/>"), "unsupported"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_with_the_cause(text_of, file, code):
    with pytest.raises(UnreadableError) as refusal:
        text_of(file)
    assert refusal.value.code == code


@pytest.mark.parametrize(("position", "expected"), [("-8% 58%", "H₂O"), ("-8% 100%", "H2O")])
def test_a_slight_shift_is_a_subscript_if_the_text_is_smaller(lines, position, expected):
    styles = style("S", f'style:text-position="{position}"')
    assert lines(p(f"H{span('S', 2)}O"), styles=styles) == [expected]


def test_a_chart_that_is_a_file_of_its_own_keeps_the_superscript_of_its_title(lines):
    title = p(f"Area in m{span('Up', 2)}")
    chart = f"<chart:chart><chart:title>{title}</chart:title></chart:chart>"
    assert lines(chart, "chart") == ["Chart: Area in m²"]


def test_a_table_within_a_table_is_bracketed_unless_the_outer_only_lays_it_out(text_of):
    def lines(*rows):
        return text_of(content(f"<table:table>{''.join(rows)}</table:table>")).splitlines()

    inner = f"<table:table>{row('Bolt', '12')}{row('Nut', '34')}</table:table>"
    beside = row("Parts", f"<table:table-cell>{inner}</table:table-cell>")
    assert "Parts | [Bolt; 12] [Nut; 34]" in lines(beside, row("Tools", "None"))
    assert "Nut | 34" in lines(beside)


def test_a_list_number_in_words_is_given_as_a_figure_and_reported(lines, omissions):
    styles = NUMBERING.replace('num-format="1"', 'num-format="One, Two, Three, ..."')
    assert lines(listed(p("Term")), styles=styles) == ["1. Term"]
    assert omissions == {"wording": 1}


def test_a_phonetic_guide_follows_its_word(lines):
    guided = "<text:ruby-base>漢</text:ruby-base><text:ruby-text>かん</text:ruby-text>"
    assert lines(p(f"<text:ruby>{guided}</text:ruby>")) == ["漢(かん)"]


def test_a_sequence_without_its_number_is_reported(lines, omissions):
    assert lines(p("Table<text:sequence/>")) == ["Table"]
    assert omissions == {"numbering": 1}
