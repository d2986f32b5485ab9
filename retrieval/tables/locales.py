"""Names of months and of currencies, from Unicode's locale data. They load when first needed."""

from functools import cache

# All of the locales would take 200 MB. Where two read a column alike, the earlier one is taken.
_LOCALES = """
    en en_GB en_ZA de de_AT de_CH fr es pt it nl sv da nb fi pl cs sk hu ro bg el tr ru uk hr sl
    sr_Latn lt lv et ca id ms sw ar ar_SY he hi bn ur
    """.split()


def folded(word: str) -> str:
    return word.casefold().rstrip(".")


@cache
def months() -> tuple[dict[str, int], ...]:
    """For each language, the number of the month that a folded word names."""
    from babel import Locale

    return tuple(
        {
            folded(name): number
            for context in ("format", "stand-alone")
            for width in ("wide", "abbreviated")
            for number, name in Locale.parse(locale).months[context][width].items()
        }
        for locale in _LOCALES
    )


@cache
def month_names() -> frozenset[str]:
    return frozenset().union(*months())


@cache
def currencies() -> frozenset[str]:
    """Codes such as CHF and signs such as zł, without a final full stop."""
    from babel import Locale

    signs = (Locale.parse(locale).currency_symbols.values() for locale in _LOCALES)
    known = set(Locale("en").currencies).union(*signs)
    return frozenset(sign.rstrip(".") for sign in known) | {"Fr", "SFr", "Rs"}
