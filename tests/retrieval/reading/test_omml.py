import re

import pytest
from lxml import etree

from retrieval.reading.formats.equations.omml import latex


def written(content):
    """In which [x] is a run."""
    content = re.sub(r"\[(.*?)\]", r"<r><t>\1</t></r>", content).replace(" val=", " m:val=")
    return latex(etree.fromstring(f'<oMath xmlns="m" xmlns:m="m">{content}</oMath>'))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("<f><num>[1]</num><den>[x+2]</den></f>[%]", r"\frac{1}{x+2}\%"),
        ('<f><fPr><type val="noBar"/></fPr><num>[n]</num><den>[k]</den></f>', r"{n \atop k}"),
        ("<rad><deg>[3]</deg><e>[8]</e></rad>", r"\sqrt[3]{8}"),
        ("<rad><radPr><degHide/></radPr><deg>[3]</deg><e>[8]</e></rad>", r"\sqrt{8}"),
        ("<sSup><e>[a+b]</e><sup>[2]</sup></sSup>", "{a+b}^{2}"),
        ("<sSubSup><e>[x]</e><sub>[i]</sub><sup>[2]</sup></sSubSup>", "x_{i}^{2}"),
        ("<sPre><sub>[6]</sub><sup>[14]</sup><e>[C]</e></sPre>", "{}_{6}^{14}C"),
        ("<nary><sub>[0]</sub><sup>[1]</sup><e>[x]</e></nary>", r"\int_{0}^{1}{x}"),
        ('<nary><naryPr><chr val="∑"/></naryPr><sub/><sup/><e>[x]</e></nary>', r"\sum{x}"),
        ("<d><e>[a]</e><e>[b]</e></d>", r"\left(a|b\right)"),
        ('<d><dPr><begChr val="{"/><endChr val=""/></dPr><e>[a]</e></d>', r"\left\{a\right."),
        ("<acc><e>[x]</e></acc><bar><e>[y]</e></bar>", r"\hat{x}\underline{y}"),
        (
            "<limLow><e><groupChr><e>[a]</e></groupChr></e><lim>[n]</lim></limLow>",
            r"\underbrace{a}_{n}",
        ),
        (
            "<func><fName><limLow><e>[lim]</e><lim>[n→∞]</lim></limLow></fName><e>[a]</e></func>",
            r"\lim_{n→∞}{a}",
        ),
        (
            "<m><mr><e>[1]</e><e>[2]</e></mr><mr><e>[3]</e><e>[4]</e></mr></m>",
            r"\begin{matrix} 1 & 2 \\ 3 & 4 \end{matrix}",
        ),
        (
            "<eqArr><e>[x&amp;=1]</e><e>[y&amp;=2]</e></eqArr>",
            r"\begin{aligned} x&=1 \\ y&=2 \end{aligned}",
        ),
        ("<borderBox><e><box><e>[7]</e></box></e></borderBox>", r"\boxed{7}"),
        ("<r><rPr><nor/></rPr><t>per day</t></r>", r"\text{per day}"),
        ('<r><rPr><scr val="double-struck"/></rPr><t>R</t></r>', r"\mathbb{R}"),
        ("<r><del><t>3</t></del></r><r><ins><t>4</t></ins></r>", r"\cancel{3}4"),
    ],
)
def test_an_equation_keeps_its_shape(content, expected):
    assert written(content) == expected
