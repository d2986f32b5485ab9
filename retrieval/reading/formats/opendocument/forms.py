"""What the controls of a form show."""

from retrieval.reading import marks
from retrieval.reading.formats.package import Element, attribute, name_of


def controls(forms: Element) -> dict[str, str]:
    """By the id through which a shape shows each."""
    return {key: _shown(each) for each in forms.iter("{*}*") if (key := attribute(each, "id"))}


def field(mark: Element) -> str:
    """A tick box or a list of choices in Word's manner, as LibreOffice keeps it."""
    settings = [(attribute(each, "name"), attribute(each, "value") or "") for each in mark]
    named = dict(settings)
    kind = attribute(mark, "type") or ""
    if kind.endswith("FORMCHECKBOX"):
        return marks.tick_box(named.get("Checkbox_Checked") == "true")
    choices = [value for name, value in settings if name == "Dropdown_ListEntry"]
    place = named.get("Dropdown_Selected", "")
    return "".join(choices[int(place) :][:1]) if place.isdecimal() else ""


def _shown(control: Element) -> str:
    label = attribute(control, "label") or ""
    match name_of(control):
        case "checkbox":
            state = attribute(control, "current-state") or attribute(control, "state")
            return f"{marks.tick_box(state == 'checked')} {label}"
        case "radio":
            return f"{marks.tick_box(_is_chosen(control))} {label}"
        case "listbox":
            options = filter(_is_chosen, control.iterfind("{*}option"))
            return ", ".join(attribute(each, "label") or each.text or "" for each in options)
        case "password" | "hidden":
            return ""
        case "button":
            return label
    value = attribute(control, "current-value") or attribute(control, "value")
    return label or value or "\n".join("".join(p.itertext()) for p in control.iterfind("{*}p"))


def _is_chosen(option: Element) -> bool:
    return (attribute(option, "current-selected") or attribute(option, "selected")) == "true"
