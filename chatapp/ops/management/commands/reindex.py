from typing import Any

from django.core.management.base import BaseCommand
from tqdm import tqdm

from chatapp.knowledge import finishing, indexing, renewing
from chatapp.knowledge.models import File, Passage


class Command(BaseCommand):
    help = "Build the search index again from the database, and finish a change of embedder."

    def handle(self, *_: Any, **options: Any) -> None:
        finishing.read_again()
        total = Passage.objects.filter(file__in=renewing.waiting(), next_vector=None).count()
        with (
            indexing.explained(),
            tqdm(desc="Embedding", total=total, unit="passage", disable=None, leave=False) as bar,
        ):
            for count in renewing.steps():
                bar.update(count)
            indexing.start_afresh()
        finishing.read_and_index()
        files = File.objects.filter(is_indexed=True)
        passages = Passage.objects.filter(file__in=files).count()
        self.stdout.write(f"The index has {passages:,} passages of {files.count():,} files.")
