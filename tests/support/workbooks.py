"""A workbook with one of each thing that a sheet's reader must keep or leave out.

workbook.xls and workbook.ods in tests/retrieval/reading/files are `whole`, saved by LibreOffice.
"""

import io
from datetime import date

import xlsxwriter

NUMBERS = [
    (1234.5, '#,##0.00 "kr"'),
    (-20, "[$CHF-807] #,##0.00;[Red]\\-[$CHF-807] #,##0.00"),
    (-7, "#,##0;(#,##0)"),
    (0.125, "0.0%"),
    (4.6, "0"),
    (2500000, '0.0,,"M"'),
    (1.5, "# ?/?"),
    (12300, "0.00E+00"),
    (501, "00000"),
    (5551234567, "\\(000\\) 000\\-0000"),
    (date(2024, 3, 1), "d/m/yy"),
    (1.5, "[h]:mm"),
    (99, ";;;"),
]


def workbook(*fillers, **options):
    with xlsxwriter.Workbook(file := io.BytesIO(), options | {"in_memory": True}) as book:
        for fill in fillers:
            fill(book, book.add_worksheet(fill.__name__.capitalize()))
    return file.getvalue()


def numbers(book, sheet):
    for row, (value, pattern) in enumerate(NUMBERS):
        sheet.write(row, 0, value, book.add_format({"num_format": pattern}))


def fonts(book, sheet):
    struck = book.add_format({"font_strikeout": True})
    sheet.write_rich_string("A1", "10", book.add_format({"font_script": 1}), "6")
    sheet.write_rich_string("B1", "H", book.add_format({"font_script": 2}), "2", "O")
    sheet.write_rich_string("C1", struck, "30", " 60 days")
    sheet.write_rich_string("D1", "50 ", book.add_format({"font_name": "Symbol"}), "m", "g")
    sheet.write_row("A2", ["Cancelled", 30], struck)
    sheet.write("C2", "ü", book.add_format({"font_name": "Wingdings"}))


def merged(book, sheet):
    sheet.merge_range("A1:C1", "Staff")
    sheet.merge_range("A2:A4", "Sales")
    sheet.write_column("B2", ["Ana", "Bo", "Cy"])
    sheet.merge_range("C3:C4", 700)
    sheet.set_row(1, options={"hidden": True})
    sheet.write("A7", "After a gap")


def hidden(book, sheet):
    for row, cells in enumerate([("Item", "Secret", "Cost"), ("Secret", 1, 2), ("Desk", 3, 4)]):
        sheet.write_row(row, 0, cells)
    sheet.set_row(1, options={"hidden": True})
    sheet.set_column("B:B", options={"hidden": True})
    sheet.write_comment("A2", "Secret")
    sheet.write_comment("B3", "Secret")


def secret(book, sheet):
    sheet.write("A1", "Secret")
    sheet.hide()


def filtered(book, sheet):
    for row, cells in enumerate([("Region", "Sum"), ("East", 1), ("West", 2), ("East", 3)]):
        sheet.write_row(row, 0, cells)
    sheet.autofilter("A1:B4")
    sheet.filter_column_list("A", ["East"])
    sheet.set_row(2, options={"hidden": True})


def totals(book, sheet):
    sheet.write_column("A1", [1, 2])
    sheet.write_column("B1", [10, 20])
    sheet.write("C1", 10)
    sheet.write("D1", 1)
    for place, formula, result in [
        ("A3", "=SUM(A1:A2)", 3),
        ("B3", "=SUM(B1:B2)", 30),
        ("A4", '=IF(A1>0,A3-A1,"none")', 2),
        ("B4", "=SUBTOTAL(9,B1:B2)", 30),
        ("C2", "=C1+B2", 30),
        ("D2", "=D1+1", 2),
        ("E2", "=SUM(A2:B2)", 22),
    ]:
        sheet.write_formula(place, formula, None, result)


def around(book, sheet):
    sheet.write_row("A1", ["Pump", 480])
    sheet.write_comment("B1", "Quote expired", {"author": "Al"})
    sheet.insert_textbox("D2", "Costs are in thousands.")
    sheet.set_header('&L&"Arial,Bold"Draft && confidential&R&A')
    sheet.set_footer("&CPage &P of &N")


def charted(book, sheet):
    columns = [{"header": "Month"}, {"header": "Rent"}]
    sheet.add_table("A1:B3", {"columns": columns, "data": [["May", 3], ["June", 4]]})
    chart = book.add_chart({"type": "column"})
    chart.add_series(
        {
            "name": "=Charted!$B$1",
            "categories": "=Charted!$A$2:$A$3",
            "values": "=Charted!$B$2:$B$3",
        }
    )
    chart.set_title({"name": "Rents"})
    sheet.insert_chart("D2", chart)


def conditional(book, sheet):
    for row, cells in enumerate([("EUR", 10, 7771, "Open"), ("USD", 20, 5, "Done")]):
        sheet.write_row(row, 0, cells)
    rules = {
        "B1:B2": ({"type": "formula", "criteria": '=$A1="EUR"'}, {"num_format": '0.00 "€"'}),
        "C1:C2": ({"type": "cell", "criteria": ">", "value": 100}, {"num_format": ";;;"}),
        "D1:D2": ({"type": "formula", "criteria": '=$A1<>"EUR"'}, {"font_strikeout": True}),
    }
    for area, (rule, style) in rules.items():
        sheet.conditional_format(area, rule | {"format": book.add_format(style)})


def whole():
    return workbook(numbers, fonts, merged, hidden, secret, filtered, totals, around, charted)
