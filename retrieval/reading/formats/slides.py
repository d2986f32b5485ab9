"""PowerPoint: each slide is a page, with its speaker's notes and its comments."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import count

from retrieval.reading import marks
from retrieval.reading.formats import drawings
from retrieval.reading.formats.drawings.shapes import is_hidden
from retrieval.reading.formats.drawings.text import chosen, text_in
from retrieval.reading.formats.package import Element, Package, name_of
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Heading, Page, Paragraph, Part, Row

_TITLES = ("title", "ctrTitle")
_MARGINS = ("dt", "ftr", "hdr")
_FEW = 10
_OFF = ("0", "false")


def read(package: Package, main: str) -> Iterator[Part]:
    listed = package.tree(main).iterfind("{*}sldIdLst/{*}sldId")
    slides = [package.target(main, slide) for slide in listed]
    package.source.limits.check_pages(len(slides))
    deck = _Deck(package, main)
    for number, slide in enumerate(slides, 1):
        if slide is None:
            package.source.omit(Omitted.DAMAGED)
        elif (root := package.tree(slide)).get("show") in _OFF:
            package.source.omit(Omitted.HIDDEN_SLIDE)
        else:
            yield Page(number)
            yield from deck.slide(slide, root, number)
        package.source.report(number / len(slides))


class _Deck:
    def __init__(self, package: Package, main: str) -> None:
        self._package = package
        self._template = lru_cache(maxsize=32)(package.tree)
        self._placeholders = lru_cache(maxsize=32)(self._find_placeholders)
        self._authors = {
            author.get("id"): author.get("name")
            for part in package.linked(main, "commentAuthors", "authors")
            for author in package.tree(part)
        }
        self._comments = count(1)
        self._read_templates: set[str] = set()
        self._margins: list[Part] = []
        """Of the slide before. A footer is given where it changes."""

    def slide(self, part: str, root: Element, number: int) -> Iterator[Part]:
        package = self._package
        layouts = package.linked(part, "slideLayout")[:1]
        templates = [
            *layouts,
            *(m for each in layouts for m in package.linked(each, "slideMaster")),
        ]
        shapes = partial(self._shapes, part, styles=partial(self._styles, templates))
        listed = _shapes_of(root)
        titles = [shape for shape in listed if _role(shape) in _TITLES][:1]
        yield Heading(_text(shapes(titles)) or f"Slide {number}", 1)
        has_text = False
        yield from shapes(root.findall("{*}cSld/{*}bg"))  # some programs export each slide as one
        for shape in listed:
            if shape not in titles and _role(shape) not in _MARGINS:
                for found in shapes([shape]):
                    has_text = has_text or _is_written(found, shape)
                    yield found
        if not has_text and (pictures := _pictures(package, part, root)):
            from retrieval.reading.formats.pictures import read_stored

            yield from read_stored(package, pictures)
        margins = list(shapes([each for each in listed if _role(each) in _MARGINS]))
        yield from (each for each in margins if each not in self._margins[:_FEW])
        self._margins = margins
        yield from self._behind(root, templates)
        yield from self._notes(part)
        for comments in package.linked(part, "comments"):
            yield from map(self._comment, package.tree(comments).iterfind("{*}cm"))

    def _shapes(
        self,
        part: str,
        shapes: Sequence[Element],
        styles: Callable[[Element], Sequence[Element]] = lambda _: (),
    ) -> Iterator[Part]:
        for shape in shapes:
            if not _is_page_number(shape):
                yield from drawings.read(self._package, part, shape, styles)

    def _behind(self, root: Element, templates: Sequence[str]) -> Iterator[Part]:
        """A layout or master shows its own shapes, given once. Its placeholders are prompts."""
        for template in templates:
            if root.get("showMasterSp") in _OFF:
                return
            root = self._template(template)
            if template not in self._read_templates:
                self._read_templates.add(template)
                # Their pictures are the theme's ornaments.
                pictures = set(self._package.unread_pictures)
                shown = [
                    shape
                    for shape in _shapes_of(root)
                    if not (_role(shape) or is_hidden(shape) or name_of(shape) == "pic")
                ]
                yield from self._shapes(template, shown)
                self._package.unread_pictures = pictures

    def _notes(self, slide: str) -> Iterator[Part]:
        for part in self._package.linked(slide, "notesSlide"):
            shapes = [s for s in _shapes_of(self._package.tree(part)) if _role(s) != "dt"]
            opening = "Notes: "
            for found in self._shapes(part, sorted(shapes, key=lambda s: _role(s) in _MARGINS)):
                if opening and isinstance(found, Paragraph) and found.text.strip():
                    yield Paragraph(opening + found.text)
                    opening = ""
                else:
                    yield found

    def _comment(self, comment: Element) -> Paragraph:
        lines = []
        for each in (comment, *comment.iterfind("{*}replyLst/{*}reply")):
            text = each.findtext("{*}text") or text_in(each.find("{*}txBody"), self._package.source)
            author = self._authors.get(each.get("authorId"))
            lines.append(f"{author}: {text}" if author else text)
        return Paragraph(
            f"{marks.note_mark(f'comment {next(self._comments)}')} " + "\n".join(lines)
        )

    def _styles(self, templates: Sequence[str], shape: Element) -> list[Element]:
        """A placeholder takes after the layout's of its index, and the master's of its kind."""
        if (own := _placeholder(shape)) is None:
            return []
        kind = _kind(own)
        keys = [own.get("idx"), kind]
        styles = []
        for template in templates:
            placeholders = self._placeholders(template)
            if found := [placeholders[key] for key in keys if key in placeholders]:
                styles += found[0].findall("{*}txBody/{*}lstStyle")
            styles += self._template(template).findall(f"{{*}}txStyles/{{*}}{kind}Style")
            keys = [kind]
        return styles

    def _find_placeholders(self, template: str) -> dict[str, Element]:
        return {
            key: shape
            for shape in reversed(_shapes_of(self._template(template)))
            if (placeholder := _placeholder(shape)) is not None
            for key in (placeholder.get("idx"), _kind(placeholder))
            if key
        }


def _shapes_of(root: Element) -> list[Element]:
    trees = (*root.iterfind("{*}cSld/{*}spTree"), *root.iterfind("{*}cSld/{*}controls"))
    return [shape for tree in trees for shape in chosen(tree)]


def _placeholder(shape: Element) -> Element | None:
    return shape.find("*/{*}nvPr/{*}ph")


def _role(shape: Element) -> str | None:
    placeholder = _placeholder(shape)
    return None if placeholder is None else placeholder.get("type", "obj")


def _kind(placeholder: Element) -> str:
    role: str = placeholder.get("type", "obj")
    return "title" if role in _TITLES else role if role in (*_MARGINS, "sldNum") else "body"


def _is_page_number(shape: Element) -> bool:
    """Unless someone typed more beside the number."""
    typed = "".join(text.text or "" for text in shape.iterfind(".//{*}r/{*}t"))
    return _role(shape) in ("sldNum", "sldImg") and not any(map(str.isalpha, typed))


def _text(parts: Iterator[Part]) -> str:
    return " ".join(part.text for part in parts if isinstance(part, Paragraph)).strip()


def _is_written(part: Part, shape: Element) -> bool:
    """A picture's description is not what the picture says."""
    is_text = isinstance(part, Paragraph) and bool(part.text.strip()) and name_of(shape) != "pic"
    return is_text or isinstance(part, Row)


def _pictures(package: Package, part: str, root: Element) -> list[str]:
    return [
        picture
        for blip in root.iter("{*}blip")
        if not any(map(is_hidden, blip.iterancestors()))
        and (picture := package.target(part, blip, "embed"))
    ]
