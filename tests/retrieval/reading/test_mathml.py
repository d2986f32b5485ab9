import pytest
from lxml import etree, html

from retrieval.reading.formats.equations.mathml import latex

X, TWO = "<mi>x</mi>", "<mn>2</mn>"


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        (f"<mfrac><mn>1</mn>{TWO}</mfrac>", r"\frac{1}{2}"),
        (f'<mfrac linethickness="0">{X}{TWO}</mfrac>', r"{x \atop 2}"),
        (f"<msqrt>{X}<mo>+</mo>{TWO}</msqrt>", r"\sqrt{x+2}"),
        (f"<mroot>{X}<mn>3</mn></mroot>", r"\sqrt[3]{x}"),
        ("<msup><mn>10</mn><mrow><mo>−</mo><mn>6</mn></mrow></msup>", "10^{−6}"),
        (f"<munderover><mo>∑</mo>{X}{TWO}</munderover>", "∑_{x}^{2}"),
        (f"<munder><mi>lim</mi>{X}</munder>", r"\lim_{x}"),
        (f"<mover>{X}<mo>¯</mo></mover><mover>{X}<mo>˙</mo></mover>", r"\overline{x}\dot{x}"),
        (
            "<mmultiscripts><mi>C</mi><mprescripts/><none/><mn>14</mn></mmultiscripts>",
            "{}^{14}C",
        ),
        (f"<mfenced>{X}{TWO}</mfenced>", r"\left(x,2\right)"),
        (f'<menclose notation="updiagonalstrike">{TWO}</menclose>', r"\cancel{2}"),
        (
            f"<mtable><mtr><mtd>{X}</mtd><mtd>{TWO}</mtd></mtr></mtable>",
            r"\begin{matrix} x & 2 \end{matrix}",
        ),
        (f"{TWO}<mo>&#x2062;</mo><mn>3</mn>", "2 3"),
        ("<mi>net</mi><mi>price</mi><mtext>in %</mtext>", r"net price\text{in \%}"),
        (f"<semantics>{X}<annotation>source</annotation></semantics>", "x"),
        (f"{X}<mphantom>{TWO}</mphantom>", "x"),
        ("<apply><plus/><ci>x</ci><cn>1</cn></apply>", r"plus\left(x,1\right)"),
        (f"<mfrac>{X}</mfrac>", r"\frac{x}{}"),
    ],
)
def test_an_equation_keeps_its_shape(markup, expected):
    math = f'<math xmlns="http://www.w3.org/1998/Math/MathML">{markup}</math>'
    assert latex(etree.fromstring(math)) == expected


def test_an_equation_from_an_html_parser_is_read_alike():
    page = html.fromstring(f"<p><math><!-- c --><msub>{X} {TWO}</msub></math> after</p>")
    assert latex(page[0]) == "x_{2}"
