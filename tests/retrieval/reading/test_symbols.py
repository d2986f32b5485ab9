import pytest

from retrieval.reading.symbols import UNKNOWN, from_font


@pytest.mark.parametrize(
    ("font", "stored", "shown"),
    [
        ("Symbol", "m\uf06d -5\uf0b1 £", "µµ −5± ≤"),
        ("ABCDEF+SymbolMT", "W", "Ω"),
        ("Symbol", "Ж\xa0", "Ж\xa0"),
        ("Wingdings-Regular", "\uf0a8þýüûà", "☐☑☒✓✗→"),
        ("Wingdings", "Œ\x8c", "➊➊"),
        ("Wingdings 2", "£RP", "☐☑✓"),
        ("Wingdings 3", "pq", "▲▼"),
        ("Webdings", "a", "✔"),
        ("ZapfDingbats", "48", "✔✘"),
        ("MT Extra", "lz", "ℓ" + UNKNOWN),
        ("Segoe UI Symbol", "m\uf06d", "m\uf06d"),
        (None, "m", "m"),
    ],
)
def test_a_code_reads_as_the_sign_that_its_font_draws(font, stored, shown):
    assert from_font(font, stored) == shown
