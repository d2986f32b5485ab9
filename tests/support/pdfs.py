"""PDFs and scans, made from nothing. A page is a list of drawing commands, or a picture."""

import io

from PIL import Image, ImageDraw, ImageFont


def text(words, x=72, y=700, size=11, bold=False, font="R"):
    escaped = words.replace("\\", "\\\\").replace("(", r"\(").replace(")", r"\)")
    return f"BT /{'B' if bold else font} {size} Tf {x} {y} Td ({escaped}) Tj ET"


def lines(*rows, x=72, y=700):
    return [text(words, x, y - 14 * index) for index, words in enumerate(rows)]


def rule(y, left=66, right=540):
    return f"{left} {y} m {right} {y} l S"


def scan(*rows, size=(850, 400)):
    image = Image.new("RGB", size, "white")
    for index, words in enumerate(rows):
        ImageDraw.Draw(image).text(
            (60, 60 + 44 * index), words, "black", ImageFont.load_default(30)
        )
    return image


def pdf(pages, locked=False, *, more=(), catalog="", page_entries="", fonts="", resources=""):
    """`more` are further objects, numbered from 6. The rest are entries of those dictionaries."""
    usual = f"/Font << /R 3 0 R /B 4 0 R {fonts} >> {resources}"
    font = "<< /Type /Font /Subtype /Type1 /BaseFont /{} /Encoding /WinAnsiEncoding >>"
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {catalog} >>",
        "",
        font.format("Helvetica"),
        font.format("Helvetica-Bold"),
        f"<< /Filter /Standard /V 1 /R 2 /P -4 /O <{'ab' * 32}> /U <{'cd' * 32}> >>",
        *more,
    ]
    kids = []
    for page in pages:
        resources, size, commands = usual, "612 792", page
        if isinstance(page, Image.Image):
            page.save(jpeg := io.BytesIO(), "JPEG")
            kind = f"/Subtype /Image /Width {page.width} /Height {page.height} /Filter /DCTDecode"
            objects.append(
                stream(jpeg.getvalue(), f"{kind} /ColorSpace /DeviceRGB /BitsPerComponent 8")
            )
            resources, size = f"/XObject << /I {len(objects)} 0 R >>", f"{page.width} {page.height}"
            commands = [f"{page.width} 0 0 {page.height} 0 0 cm /I Do"]
        objects.append(stream("\n".join(commands).encode("cp1252")))
        objects.append(
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 {size}] /Contents {len(objects)} 0 R"
            f" /Resources << {resources} >> {page_entries} >>"
        )
        kids.append(f"{len(objects)} 0 R")
    objects[1] = f"<< /Type /Pages /Count {len(kids)} /Kids [{' '.join(kids)}] >>"
    file = io.BytesIO()
    file.write(b"%PDF-1.4\n")
    table = f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{file.tell():010} 00000 n \n"
        file.write(f"{number} 0 obj\n{body}\nendobj\n".encode("latin-1"))
    lock = "/Encrypt 5 0 R /ID [<01> <01>]" if locked else ""
    trailer = (
        f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R {lock} >>\nstartxref\n{file.tell()}"
    )
    return file.getvalue() + f"{table}{trailer}\n%%EOF\n".encode()


def stream(data, entries=""):
    return f"<< {entries} /Length {len(data)} >>\nstream\n{data.decode('latin-1')}\nendstream"
