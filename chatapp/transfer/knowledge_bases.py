"""Importing a person's knowledge bases, and their links to chats and projects."""

from collections.abc import Mapping, Sequence

from chatapp.conversations.models import TITLE_LENGTH, Conversation, Project
from chatapp.knowledge import access, files
from chatapp.knowledge.bases import MAX_BASES
from chatapp.knowledge.models import Entry, KnowledgeBase
from chatapp.transfer.batches import Batches
from chatapp.transfer.files import Found
from chatapp.transfer.models import Import
from chatapp.transfer.records import AccountRecord

_MOST_LINKS = 20  # of one chat or project, as in the API
_DESCRIPTION_LENGTH = 2000


def restore(report: Import, account: AccountRecord) -> dict[str, str]:
    """Returns the id here of each base that the person may link to, by its id in the export."""
    user = report.owner
    ids = {key: key for key in access.bases(user).values_list("pk", flat=True)}
    own = access.bases(user).filter(owner=user)
    # Ids are new in every account, so a base is known again by when it was made.
    known = dict(own.values_list("created_at", "pk"))
    room = MAX_BASES - own.count()
    for record in account.knowledge_bases:
        name = record.name[:TITLE_LENGTH]
        if record.created_at in known:
            ids[record.id] = known[record.created_at]
            continue
        ids.pop(record.id, None)  # It may be someone else's, which must get no entries.
        if room <= 0:
            why = f"You can have {MAX_BASES:,} knowledge bases."
            report.leave_out("Knowledge bases", why=why)
            continue
        ids[record.id] = KnowledgeBase.objects.create(
            owner=user,
            name=name,
            description=record.description[:_DESCRIPTION_LENGTH],
            metadata=record.metadata,
            created_at=record.created_at,
        ).pk
        room -= 1
        report.knowledge_bases += 1
        if record.is_shared:
            report.note(f"“{name}” was shared with groups. Here it is private until you share it.")
        why = f"One chat's export holds only the files of “{name}” that the chat uses."
        report.leave_out("Other files of knowledge bases", record.other_entries, why)
    return ids


def fill(account: AccountRecord, ids: Mapping[str, str], found: Mapping[str, Found]) -> None:
    """No entry replaces a file of the same name that the base has here."""
    with Batches(lambda: None) as batches:
        for record in account.knowledge_bases:
            for entry in record.entries if record.id in ids else ():
                if (each := found.get(entry.file_id)) and each.file and each.is_own:
                    batches.step()
                    values = entry.model_dump(exclude={"file_id"})
                    Entry.objects.get_or_create(values, base_id=ids[record.id], file=each.file)
                    files.hand_over([each.file])


def link(holder: Conversation | Project, keys: Sequence[str], ids: Mapping[str, str]) -> bool:
    """Returns whether it gained any."""
    if not keys:
        return False
    linked = set(holder.knowledge_bases.values_list("pk", flat=True))
    new = sorted({ids[key] for key in keys if key in ids} - linked)
    new = new[: max(_MOST_LINKS - len(linked), 0)]
    holder.knowledge_bases.add(*KnowledgeBase.objects.filter(pk__in=new))
    return bool(new)


def count_unlinked(report: Import, keys: Sequence[str], ids: Mapping[str, str]) -> None:
    report.leave_out(
        "Links to knowledge bases",
        sum(key not in ids for key in keys),
        "Some chats or projects used a knowledge base that is not in the export, such as one "
        "that someone else had shared.",
    )
