import pytest

from retrieval.reading import LIMITS, UnreadableError
from retrieval.reading.formats import read_parts
from retrieval.reading.parts import Row, Source
from retrieval.tables.cells import Cell, Merged

FONTS = (
    r"{\fonttbl{\f0 Arial;}{\f1\fcharset2{\*\panose 05}Symbol;}{\f2\fcharset204 Arial;}"
    r"{\f3\fcharset128 Mincho;}{\f4\fcharset2 Wingdings;}}"
)


def rtf(body):
    return rf"{{\rtf1\ansi\ansicpg1250\deff0{FONTS}{{\info{{\title Untold}}}}{body}}}"


@pytest.fixture
def lines_of(text_of):
    return lambda body: [line for line in text_of(rtf(body), "a.doc").splitlines() if line]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (r"z\'b3 {\f2\'c4\'e0} {\f3\'93\'fa\'96\{}", "zł Да 日本"),
        (r"{\hich\af2\dbch\af3\loch\f0 a\hich\'c4\dbch\'93\'fa}", "aД日"),
        (r"\u8364\'80 5{\uc2\u26085\'93\'fa}\u-10179?\u-8704?{\uc0\u945 b}", "€ 5日😀αb"),
        (r"\uc0 \u55357\uc1 \u56832\'3f", "😀"),
        (r"{\upr{?}{\*\ud{\u945?}}}", "α"),
        (r"50 {\f1 m}g {\f1\'b1\u-3987?}{\f4\'fe}", "50 µg ±µ☑"),
        (r"10\super 6\nosupersub  H{\sub 2}O m{\up6 2}", "10⁶ H₂O m²"),
        (r"\strike 30\strike0 60 {\deleted 5}{\revised 7}", "~~30~~60 ~~5~~7"),
        (r"{\mvf\deleted A}B{\mvt A}", "BA"),
        (r"Pay {\deleted\par}now", "Pay now"),
        (r"\dropcapt1 N\par\pard ever", "Never"),
        (r'{\field{\*\fldinst HYPERLINK "x"}{\fldrslt here}}', "here"),
        (r'{\field{\*\fldinst SYMBOL 109 \\f "Symbol"}{\fldrslt\f1 m}}g', "µg"),
        (
            r"{\field{\*\fldinst {\*\formfield{\fftype1\ffres25\ffdefres1}}}{\fldrslt}}",
            "☒",
        ),
        (
            r"{\field{\*\fldinst {\*\formfield{\fftype2\ffres1{\*\ffl No}{\*\ffl Yes}}}}}",
            "Yes",
        ),
        (
            r"{\mmath{\*\moMath{\mf{\mnum{\mr 1}}{\mden{\i\mr x}}}}{\mmathPict{\pict}}}",
            r"\(\frac{1}{x}\)",
        ),
        (
            r"{\mmath{\*\moMath{\mnary{\mnaryPr{\mchr\u8721?}}{\msub{\mr i}}{\me{\mr x}}}}}",
            r"\(\sum_{i}{x}\)",
        ),
        (r"{\listtext 4.\tab}\ls1 Four", "4. Four"),
        (r"{\pntext\f1\'b7\tab}{\*\pn{\pntxtb\'b7}}Dot", "- Dot"),
    ],
)
def test_a_paragraph_reads_as_word_shows_it(lines_of, omissions, body, expected):
    assert lines_of(body) == [expected]
    assert not omissions


def test_a_list_without_drawn_numbers_is_counted(lines_of):
    level = r"{\listlevel\levelnfc4\levelstartat2{\leveltext\'03(\'00);}}"
    tables = rf"{{\*\listtable{{\list{level}\listid5}}}}"
    tables += r"{\*\listoverridetable{\listoverride\listid5\ls1}}"
    assert lines_of(tables + r"\ls1 One\par Two\par") == ["(b) One", "(c) Two"]


def test_a_style_makes_a_heading(blocks_of):
    blocks = blocks_of(rtf(r"{\stylesheet{Normal;}{\s1\b heading 1;}}\s1 Terms\par\pard Pay."))
    assert (blocks[-1].heading, blocks[-1].text) == ("Terms", "Pay.")


def test_notes_comments_boxes_and_headers_follow_the_text(lines_of):
    assert lines_of(
        r"\aftnnauc{\header Top\par}A{\super\chftn}{\footnote{\super\chftn} Foot}"
        r"{\super\chftn{\*\footnote\ftnalt\chftn End}}B{\super *}{\footnote{\super *}Star}"
        r"{\v{\*\atnauthor Al}\chatn{\*\annotation Why?}}"
        r"{\shp{\*\shpinst{\sp{\sn fLine}{\sv 0}}{\shptxt Boxed\par}}{\shprslt Boxed}}\par"
    ) == [
        *("A[^1][^A]B[^*][^comment 1]", "Boxed"),
        *("Notes", "[^1] Foot", "[^*] Star", "[^A] End"),
        *("Comments", "[^comment 1] Al: Why?", "Headers and footers", "Top"),
    ]


def test_what_is_left_out_is_counted(lines_of, omissions):
    assert lines_of(
        r"{\headerf Old client\par}Open{\v  secret}{\*\novel words}{\*\bkmkstart b}"
        r"{\*\shppict{\pict\bin3 }}{}}{\nonshppict{\pict 00}}"
        r"{\object{\*\objclass Equation.3}{\*\objdata 01}{\result{\pict 00}}}."
    ) == ["Open."]
    assert omissions == {"hidden_text": 2, "unknown": 1, "picture": 1, "equation": 1}


def test_a_tick_box_without_its_state_is_not_passed_over(lines_of, omissions):
    assert lines_of(r"{\field{\*\fldinst { FORMCHECKBOX }}{\fldrslt {}}} Paid") == ["� Paid"]
    assert omissions == {"character": 1}


def test_merges_are_found_from_flags_and_from_the_edges_of_cells(tmp_path):
    (path := tmp_path / "merged").write_text(
        rtf(
            r"\trowd\cellx2000\clvmgf\cellx3000\intbl Wide\cell 700\cell\row"
            r"\intbl a\cell b\cell\cell\trowd\cellx1000\cellx2010\clvmrg\cellx3000\row"
            r"\trowd\clmgf\cellx1000\clmrg\cellx2000\cellx3000 c\cell\cell"
            r"\itap2 x\nestcell y\nestcell{\*\nesttableprops\trowd\cellx5\cellx900\nestrow}"
            r"{\nonesttables\par}\itap1\cell\row\pard"
        )
    )
    parts = read_parts(Source(path, "merged", LIMITS, None, lambda _: None, read_parts))
    assert [part.cells for part in parts if isinstance(part, Row)] == [
        ["Wide", Cell("Wide", merged=Merged.LEFT), "700"],
        ["a", "b", Cell("700", merged=Merged.ABOVE)],
        ["c", Cell("c", merged=Merged.LEFT), "[x; y]"],
    ]


def test_a_long_table_stays_one_table(blocks_of):
    rows = "".join(rf"\intbl a\cell {number}\cell\row" for number in range(1100))
    blocks = blocks_of(rtf(rf"\trowd\cellx900\cellx1800\intbl Name\cell Sum\cell\row{rows}"))
    assert [(b.header, b.text) for b in blocks] == [("Name | Sum", f"a | {n}") for n in range(1100)]


def test_a_file_that_is_cut_short_says_so(text_of, omissions):
    assert text_of(rtf(r"Kept\par {\b and lost}")[:-8]) == "Kept\n\nan"
    assert omissions == {"damaged": 1}


def test_endless_nesting_is_refused(text_of):
    with pytest.raises(UnreadableError, match="nested"):
        text_of(rtf("{" * 5000))


def test_each_section_numbers_its_notes_in_its_own_way(lines_of):
    note = r"\chftn{\footnote\chftn n}"
    body = rf"a{note}\sect\sectd\sftnrestart\sftnnauc b{note}\sect\sectd c{note}\par"
    assert lines_of(body)[:3] == ["a[^1]", "b[^A]", "c[^3]"]


def test_a_number_that_the_file_does_not_store_is_reported(lines_of, omissions):
    assert lines_of(r"{\field{\*\fldinst LISTNUM}{\fldrslt}}Scope") == ["Scope"]
    assert omissions == {"numbering": 1}


def test_a_row_with_a_table_in_it_stays_a_row_if_another_follows(lines_of):
    start = r"\trowd\cellx1\cellx2\pard\intbl "
    inner = r"\itap2 Bolt\nestcell 12\nestcell{\*\nesttableprops\trowd\cellx1\cellx2\nestrow}"
    body = rf"{start}Parts\cell{inner}\itap1\cell\row{start}Tools\cell None\cell\row"
    assert "Parts | [Bolt; 12]" in lines_of(body)
