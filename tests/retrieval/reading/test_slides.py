import io
import struct
from datetime import date

import docx
import openpyxl
import pptx
import pytest
from lxml import etree
from PIL import Image
from pptx.chart.data import BubbleChartData, CategoryChartData, XyChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.opc.package import Part
from pptx.opc.packuri import PackURI

from retrieval.reading import Kind

RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
SPACES = (
    'xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main" '
    'xmlns:p="http://schemas.openxmlformats.org/presentationml/2006/main" '
    'xmlns:c="http://schemas.openxmlformats.org/drawingml/2006/chart" '
    'xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math" '
    'xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006" '
    f'xmlns:r="{RELATIONS}" xmlns:x="urn:another"'
)


@pytest.fixture
def deck():
    return pptx.Presentation()


@pytest.fixture
def slide(deck):
    return deck.slides.add_slide(deck.slide_layouts[6])


@pytest.fixture
def lines(deck, blocks_of):
    def lines(**options):
        found = []
        for block in blocks_of(deck, **options):
            if block.kind == Kind.ROW and block.header and block.header not in found:
                found.append(block.header)
            if block.kind in (Kind.ROW, Kind.PARAGRAPH):
                found += block.text.splitlines()
        return found

    return lines


def xml(markup):
    return etree.fromstring(f"<root {SPACES}>{markup}</root>")[0]


def run(text, settings="", font=""):
    return f"<a:r><a:rPr {settings}>{font}</a:rPr><a:t>{text}</a:t></a:r>"


def shape(*paragraphs, names="", role=""):
    body = "".join(f"<a:p>{each if '<' in each else run(each)}</a:p>" for each in paragraphs)
    properties = f'<p:nvSpPr><p:cNvPr id="9" name="" {names}/><p:nvPr>{role}</p:nvPr></p:nvSpPr>'
    return f"<p:sp>{properties}<p:txBody>{body}</p:txBody></p:sp>"


def draw(slide, markup):
    slide.shapes._spTree.append(xml(markup))


def frame(slide, content):
    data = f"<a:graphic><a:graphicData>{content}</a:graphicData></a:graphic>"
    draw(slide, f"<p:graphicFrame>{data}</p:graphicFrame>")


def attach(owner, kind, content):
    if isinstance(content, str):
        content = f"<root {SPACES}>{content}</root>".encode()
    name = PackURI(f"/ppt/{kind}{len(owner.part.rels)}.xml")
    part = Part(name, "application/xml", owner.part.package, content)
    return owner.part.relate_to(part, f"{RELATIONS}/{kind}")


def saved(document):
    document.save(file := io.BytesIO())
    return file.getvalue()


def add_chart(slide, categories, values, pattern="General", kind=XL_CHART_TYPE.LINE):
    data = CategoryChartData(number_format=pattern)
    data.categories = categories
    data.add_series("Sales", values)
    return slide.shapes.add_chart(kind, 0, 0, 9, 9, data).chart


@pytest.mark.parametrize(
    ("paragraph", "expected"),
    [
        (run("10") + run("6", 'baseline="30000"'), "10⁶"),
        (run("CO") + run("2", 'baseline="-8000"'), "CO₂"),
        (run("H") + run("2", 'baseline="-25%"') + run("O"), "H₂O"),
        (run("30", 'strike="sngStrike"') + run("60", 'strike="noStrike"'), "~~30~~60"),
        (run("m", font='<a:latin typeface="Symbol"/>') + run("g"), "µg"),
        (run("5\uf0b11 mm", font='<a:sym typeface="Symbol"/>'), "5±1 mm"),
        ('<a:fld type="datetime1"><a:t>1 May</a:t></a:fld>', "1 May"),
        (
            '<a:pPr><a:buFont typeface="Wingdings"/><a:buChar char="þ"/></a:pPr>' + run("Done"),
            "☑ Done",
        ),
    ],
)
def test_formatting_that_has_a_meaning_is_kept(slide, lines, omissions, paragraph, expected):
    draw(slide, shape(paragraph))
    assert lines() == [expected]
    assert not omissions


def test_an_equation_is_read_in_place_of_its_picture(slide, lines):
    root = "<x:m><m:oMath><m:rad><m:e><m:r><m:t>49</m:t></m:r></m:e></m:rad></m:oMath></x:m>"
    forms = f"<mc:Choice>{shape(root)}</mc:Choice><mc:Fallback>{shape('49')}</mc:Fallback>"
    draw(slide, f"<mc:AlternateContent>{forms}</mc:AlternateContent>")
    assert lines() == [r"\(\sqrt{49}\)"]


def test_each_level_of_a_list_is_counted_apart(slide, lines):
    outer = '<a:pPr><a:buAutoNum type="arabicPeriod" startAt="3"/></a:pPr>' + run("x")
    inner = '<a:pPr lvl="1"><a:buAutoNum type="romanLcParenR"/></a:pPr>' + run("y")
    draw(slide, shape(outer, inner, inner, outer, inner, "End", outer))
    assert lines() == ["3. x", "i) y", "ii) y", "4. x", "i) y", "End", "3. x"]


def test_a_placeholder_is_numbered_as_its_layout_says(deck, lines):
    layout = deck.slide_layouts[1]
    level = xml('<a:lvl1pPr><a:buAutoNum type="alphaUcPeriod"/></a:lvl1pPr>')
    layout.placeholders[1]._element.find(".//{*}lstStyle").append(level)
    deck.slides.add_slide(layout).placeholders[1].text = "Mix\nBake"
    assert lines() == ["A. Mix", "B. Bake"]


def test_hidden_slides_and_shapes_are_counted_and_left_out(deck, slide, blocks_of, omissions):
    slide._element.set("show", "0")
    draw(slide, shape("Secret"))
    slide.notes_slide.notes_text_frame.text = "Secret"
    second = deck.slides.add_slide(deck.slide_layouts[6])
    draw(second, shape("Secret", names='hidden="1"'))
    draw(second, shape("Open"))
    assert [(b.text, b.page) for b in blocks_of(deck)] == [("Slide 2", 2), ("Open", 2)]
    assert omissions == {"hidden_slide": 1, "hidden_text": 1}


def test_what_is_not_known_is_counted(slide, lines, omissions):
    draw(slide, "<x:novelty>Words</x:novelty>")
    draw(slide, shape(run("a\ue123") + "<x:novelty>Words</x:novelty>"))
    frame(slide, "<x:model3d/>")
    assert lines() == ["a\ufffd"]
    assert omissions == {"unknown": 2, "object": 1, "character": 1}


def test_a_layouts_own_text_is_read_where_it_shows(deck, slide, lines):
    draw(deck.slide_master, shape("Internal"))
    draw(deck.slide_layouts[6], shape("In thousands"))
    draw(deck.slide_layouts[0], shape("Unused"))
    assert lines() == ["In thousands", "Internal"]
    deck.slide_layouts[6]._element.set("showMasterSp", "0")
    assert lines() == ["In thousands"]


def test_a_footer_is_given_where_it_changes(deck, lines):
    for footer in ("Draft", "Draft", "Final"):
        draw(deck.slides.add_slide(deck.slide_layouts[6]), shape(footer, role='<p:ph type="ftr"/>'))
    assert lines() == ["Draft", "Final"]


def test_old_and_modern_comments_have_their_authors_and_replies(deck, slide, lines):
    attach(deck, "commentAuthors", '<p:cmAuthor id="0" name="Al"/>')
    attach(deck, "authors", '<x:author id="{1}" name="Bo"/>')
    attach(slide, "comments", '<p:cm authorId="0"><p:text>Expired</p:text></p:cm>')
    body = "<x:txBody><a:p>{}</a:p></x:txBody>".format
    reply = f'<x:replyLst><x:reply authorId="0">{body(run("Yes"))}</x:reply></x:replyLst>'
    attach(slide, "comments", f'<x:cm authorId="{{1}}">{reply}{body(run("Sure?"))}</x:cm>')
    assert lines() == ["[^comment 1] Al: Expired", "[^comment 2] Bo: Sure?", "Al: Yes"]


def test_a_cell_that_spans_rows_names_each(slide, lines):
    table = slide.shapes.add_table(3, 2, 0, 0, 99, 99).table
    for cell, text in zip(table.iter_cells(), ["Team", "Name", "Red", "Al", "", "Bo"], strict=True):
        cell.text = text
    table.cell(1, 0).merge(table.cell(2, 0))
    assert lines() == ["Team | Name", "Red | Al", "Red | Bo"]


def test_a_picture_is_counted_once_unless_ocr_reads_it(slide, lines, omissions):
    Image.new("RGB", (300, 300)).save(file := io.BytesIO(), "PNG")
    for _ in range(2):
        slide.shapes.add_picture(file, 0, 0)._element.find("*/{*}cNvPr").set("descr", "")
    assert (lines(), omissions) == ([], {"picture": 1})
    assert (lines(ocr=lambda _: [("Scanned", (0, 0, 90, 20))]), omissions) == (["Scanned"], {})


def test_a_diagram_keeps_its_order_and_its_levels(slide, lines):
    points = '<x:pt modelId="0" type="doc"/>' + "".join(
        f'<x:pt modelId="{name}"><x:t><a:p>{run(name)}</a:p></x:t></x:pt>'
        for name in ("Sales", "Loose", "Chief", "Design")
    )
    joins = "".join(
        f'<x:cxn srcId="{above}" destId="{below}" srcOrd="{place}"/>'
        for above, below, place in [("Chief", "Sales", 1), ("Chief", "Design", 0), (0, "Chief", 0)]
    )
    data = attach(slide, "diagramData", f"<x:ptLst>{points}</x:ptLst><x:cxnLst>{joins}</x:cxnLst>")
    frame(slide, f'<x:relIds r:dm="{data}"/>')
    assert lines() == ["Chief", "- Design", "- Sales", "Loose"]


def test_each_series_of_a_scatter_chart_has_its_own_x(slide, lines):
    data = XyChartData()
    for name, points in {"Old": [(1, 10), (2, 20)], "New": [(50, 7), (60, 8), (70, 9)]}.items():
        series = data.add_series(name)
        for point in points:
            series.add_data_point(*point)
    slide.shapes.add_chart(XL_CHART_TYPE.XY_SCATTER, 0, 0, 9, 9, data)
    assert lines() == ["X | Old", "1 | 10", "2 | 20", "X | New", "50 | 7", "60 | 8", "70 | 9"]


def test_a_bubble_has_its_size(slide, lines):
    data = BubbleChartData()
    data.add_series("Shops").add_data_point(1, 2, 30)
    slide.shapes.add_chart(XL_CHART_TYPE.BUBBLE, 0, 0, 9, 9, data)
    assert lines() == ["X | Shops | Shops (size)", "1 | 2 | 30"]


def test_a_charts_values_read_as_they_are_shown(slide, lines):
    add_chart(slide, [date(2025, 1, 1)], [0.12], "0%")
    add_chart(slide, ["007"], [1])._chartSpace.find(".//{*}val//{*}v").text = "4.5999999999999996"
    assert lines() == ["Category | Sales", "2025-01-01 | 12%", "007 | 4.6"]


def test_categories_keep_their_groups(slide, lines):
    data = CategoryChartData()
    for region in ("North", "South"):
        group = data.add_category(region)
        group.add_sub_category("Q1")
        group.add_sub_category("Q2")
    data.add_series("Sales", [1, 2, 3, 4])
    slide.shapes.add_chart(XL_CHART_TYPE.BAR_CLUSTERED, 0, 0, 9, 9, data)
    assert lines()[1:] == ["North | Q1 | 1", "North | Q2 | 2", "South | Q1 | 3", "South | Q2 | 4"]


def test_an_axis_lends_its_unit_unless_it_is_scaled(slide, lines):
    chart = add_chart(slide, ["May"], [5_000_000])
    chart.chart_title.text_frame.text = "Income"
    chart.value_axis.axis_title.text_frame.text = "Net"
    chart.value_axis.tick_labels.number_format = '0" kr"'
    assert lines() == ["Chart: Income", "Value axis: Net", "Category | Sales", "May | 5000000 kr"]
    chart.value_axis._element.append(
        xml('<c:dispUnits><c:builtInUnit val="millions"/></c:dispUnits>')
    )
    assert lines()[2:] == [
        "Value axis is drawn in units of 1,000,000. The values below are in full.",
        "Category | Sales",
        "May | 5000000",
    ]


def test_a_pie_has_the_shares_and_labels_that_it_shows(slide, lines):
    plot = add_chart(slide, ["A", "B"], [1, 3], kind=XL_CHART_TYPE.PIE).plots[0]
    plot.series[0].points[1].data_label.text_frame.text = "Record"
    plot.series[0].data_labels.show_percentage = True
    assert lines()[1:] == ["A | 1 | 25%", "B | 3 | 75% | Record"]


def test_a_chart_without_saved_values_is_counted(slide, lines, omissions):
    cache = add_chart(slide, ["May"], [3])._chartSpace.find(".//{*}numCache")
    cache.getparent().remove(cache)
    assert (lines(), omissions) == ([], {"chart": 1})


def test_a_waterfall_is_read(slide, lines):
    data = (
        '<x:strDim type="cat"><x:lvl><x:pt idx="0">Tax</x:pt></x:lvl></x:strDim>'
        '<x:numDim type="val"><x:lvl formatCode="0.0"><x:pt idx="0">-4</x:pt></x:lvl></x:numDim>'
    )
    series = '<x:series><x:tx><x:txData><x:v>Cash</x:v></x:txData></x:tx><x:dataId val="0"/>'
    plot = f"<x:plotArea><x:plotAreaRegion>{series}</x:series></x:plotAreaRegion></x:plotArea>"
    chart = f'<x:chartData><x:data id="0">{data}</x:data></x:chartData><x:chart>{plot}</x:chart>'
    frame(slide, f'<x:chart r:id="{attach(slide, "chartEx", chart)}"/>')
    assert lines() == ["Category | Cash", "Tax | -4.0"]


def container(name, content):
    """An OLE file of one stream: a sector of links, one of names, and then the stream."""
    end, free = 0xFFFFFFFE, 0xFFFFFFFF
    content = content.ljust(4096, b"\0")  # a shorter stream is stored another way
    sectors = -(-len(content) // 512)

    def entry(name, kind, child, start, size):
        fields = (len(name) * 2 + 2, kind, 1, free, free, child, start, size)
        return struct.pack("<64sHBB3I36xIQ", name.encode("utf-16-le"), *fields)

    fields = (62, 3, 0xFFFE, 9, 6, 1, 1, 0, 4096, end, 0, end, 0, 0)
    head = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack("<16x5H10x9I", *fields)
    links = struct.pack(f"<{sectors + 2}I", 0xFFFFFFFD, end, *range(3, sectors + 2), end)
    names = entry("Root Entry", 5, 1, end, 0) + entry(name, 2, free, 2, len(content))
    start = head.ljust(512, b"\xff") + links.ljust(512, b"\xff") + names.ljust(512, b"\0")
    return start + content.ljust(sectors * 512, b"\0")


def embed(slide, content):
    frame(slide, f'<p:oleObj r:id="{attach(slide, "oleObject", content)}"/>')


@pytest.mark.parametrize("wrap", [bytes, lambda content: container("Package", content)])
def test_an_embedded_workbook_is_read_without_what_it_hides(slide, lines, omissions, wrap):
    book = openpyxl.Workbook()
    book.active.append(["Rent", "Room"])
    book.active.append([700, "North"])
    book.create_sheet("Secret").append(["Secret"])
    book["Secret"].sheet_state = "hidden"
    embed(slide, wrap(saved(book)))
    assert lines() == ["Sheet", "Rent | Room", "700 | North"]
    assert omissions == {"hidden_sheet": 1}


def test_an_embedded_document_does_not_head_the_rest_of_its_slide(deck, slide, blocks_of):
    document = docx.Document()
    document.add_heading("Terms", 1)
    embed(slide, saved(document))
    draw(slide, shape("After"))
    assert [(b.text, b.heading) for b in blocks_of(deck)][1:] == [
        ("Terms", "Slide 1"),
        ("After", "Slide 1"),
    ]


def test_an_attached_file_is_unwrapped(slide, lines):
    record = b"\0\0\0\0\2\0a.txt\0C:\\a.txt\0\0\0\3\0\2\0\0\0t\0\5\0\0\0Hello"
    embed(slide, container("\x01Ole10Native", record))
    assert lines() == ["Hello"]


def test_objects_that_cannot_be_read_are_counted(slide, lines, omissions):
    embed(slide, container("Equation Native", b""))
    embed(slide, container("Drawing", b""))
    embed(slide, b"PK\3\4 cut short")
    frame(slide, '<p:oleObj r:id="linked"/>')
    assert (lines(), omissions) == ([], {"equation": 1, "object": 3})


def test_files_within_files_are_read_to_a_bounded_depth(text_of, omissions):
    content = b"Innermost"
    for _ in range(7):
        deck = pptx.Presentation()
        embed(deck.slides.add_slide(deck.slide_layouts[6]), content)
        content = saved(deck)
    assert "Innermost" not in text_of(content)
    assert omissions == {"object": 1}
