from typing import Any

from django.core.management.base import BaseCommand

from chatapp.knowledge import finishing, indexing
from chatapp.knowledge.models import File, Passage


class Command(BaseCommand):
    help = "Build the search index again from the database. A new embedder reads every file again."

    def handle(self, *_: Any, **options: Any) -> None:
        indexing.start_afresh()
        finishing.read_and_index()
        files = File.objects.filter(is_indexed=True)
        passages = Passage.objects.filter(file__in=files).count()
        self.stdout.write(f"The index has {passages:,} passages of {files.count():,} files.")
