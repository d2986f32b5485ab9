"""The Markdown that the benchmark shows."""

import re

_SECTION = r"""## Step NUMBER: sizing the cache

A cache of **NUMBER blocks** holds the *most recent* prompts, and `evict()` drops the rest. Its
hit rate \( h = k / NUMBER \) is worth $5 a day or $150 a month; see [the notes](https://example.org).

1. Measure the **working set** first.
2. Leave room for bursts:
   - a long paste
   - many people at once

| Size | Hit rate | Note |
|-----:|---------:|------|
| NUMBER | 71% | too small |
| 4096 | 96% | `enough` |

```python
def evict(blocks: list[Block], wanted: int = NUMBER) -> list[Block]:
    # The oldest unused blocks go first.
    idle = sorted((b for b in blocks if not b.users), key=lambda b: b.used_at)
    return idle[:wanted]
```

\[
T = \sum_{i=1}^{NUMBER} \frac{(1 - h_i) \, n_i}{v}
\]

> A miss costs time, never correctness.

"""


def section(number: int) -> str:
    return _SECTION.replace("NUMBER", str(number))


def tokens(count: int) -> list[str]:
    """Mixed Markdown in pieces of up to four characters, about the size of a model's tokens."""
    text = "".join(section(number) for number in range(1, count // 100))
    return re.findall(r"\S{1,4}\s*|\s+", text)[:count]


def history(length: int) -> list[str]:
    """Questions and answers by turns."""
    return [section(i) if i % 2 else f"What comes after step {i}?" for i in range(length)]
