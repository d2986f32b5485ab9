import asyncio

from chatapp.base.batching import Batcher


def submit_together(items):
    """Each item's result or error, and the batches that were run."""
    batches = []

    async def invert(numbers):
        batches.append(list(numbers))
        return [1 / number for number in numbers]

    async def main():
        batcher = Batcher(invert)
        return await asyncio.gather(*map(batcher.submit, items), return_exceptions=True)

    return asyncio.run(main()), batches


def test_items_that_come_together_go_together():
    assert submit_together([1, 2, 4]) == ([1, 0.5, 0.25], [[1, 2, 4]])


def test_one_bad_item_fails_alone():
    (first, bad, last), _ = submit_together([1, 0, 4])
    assert (first, type(bad), last) == (1, ZeroDivisionError, 0.25)
