import re


def word_errors(said: str, heard: str) -> tuple[int, int]:
    """Substitutions, insertions and deletions, and how many words were said.

    Only case and punctuation are ignored, so "10" for "ten" is an error.
    """
    reference, guess = (re.findall(r"[\w']+", text.lower()) for text in (said, heard))
    distances = list(range(len(guess) + 1))
    for row, word in enumerate(reference, 1):
        above, distances = distances, [row]
        for at, guessed in enumerate(guess):
            distances.append(
                min(above[at] + (word != guessed), above[at + 1] + 1, distances[at] + 1)
            )
    return distances[-1], len(reference)
