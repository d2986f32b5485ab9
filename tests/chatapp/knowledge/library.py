"""Files to ask about, and the calls that put them in place."""

import io

import openpyxl

from tests.support.scripted_engine import Reply, wait_until

FILLER = [
    "The cafeteria serves soup on weekdays, and its menu changes with the seasons.",
    "Bicycles may be parked in the covered shed behind the main building.",
    "Meeting rooms are booked through the calendar, at most a month ahead.",
    "Printers on each floor need a badge, and print on both sides by default.",
    "The choir rehearses in the atrium, and welcomes singers of any level.",
]
WARRANTY = "The Zorblax pump has a warranty of 37 months."
ANSWER = WARRANTY.replace("Zorblax", "**Zorblax**")  # word for word, so it needs no judge
QUESTION = "How long is the warranty of the Zorblax pump?"


def handbook(*facts, sections=60):
    """Too large for a prompt. The facts are spread over it, from its first section to its last."""
    places = {round(n * (sections - 1) / max(len(facts) - 1, 1)): f for n, f in enumerate(facts)}
    return "\n\n".join(
        f"# Part {n}\n\n{places.get(n) or ' '.join(FILLER[(n + k) % 5] for k in range(6))}"
        for n in range(sections)
    )


def workbook():
    """Two sales, and a hidden sheet."""
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active.title = "Spring"
    for row in [("town", "sold"), ("Oslo", 3), ("Bern", 4)]:
        book.active.append(row)
    hidden = book.create_sheet("Pay")
    hidden.append(["Grace earns 91000"])
    hidden.sheet_state = "hidden"
    book.save(saved)
    return saved.getvalue()


def with_small_context(console, **options):
    """A person for whom a few pages are a long file."""
    return console.member(context_length=2048, **{"policy": {"classifier": "none"}} | options)


def send(person, name, content, base=None, **query):
    path = f"api/knowledge-bases/{base}/files" if base else "api/files"
    data = content.encode() if isinstance(content, str) else content
    return person.post(path, files={"file": (name, data)}, params=query)


def settled(person, file_id):
    def check():
        file = person.call("GET", f"files/{file_id}")
        return file["status"] in ("ready", "failed") and file

    return wait_until(check, "a file to be read", timeout=180, pause=0.1)


def upload(person, name, content, base=None, **query):
    """Its id, once it has been read."""
    sent = send(person, name, content, base, **query).raise_for_status()
    file = settled(person, sent.json()["id"])
    assert file["status"] == "ready", file
    return file["id"]


def new_base(person, **values):
    return person.call("POST", "knowledge-bases", name="Manuals", **values)["id"]


def found(person, base, query):
    items = person.call("POST", f"knowledge-bases/{base}/search", query=query)["items"]
    return [item["text"] for item in items]


def answered(person, engine, chat, question, answer, **body):
    """The reply, and the prompt that the engine was given for it."""
    engine.script(Reply(answer))
    reply = person.ask(chat, question, **body)
    assert reply["status"] == "complete", reply
    return reply, engine.turns[-1]["messages"]
