import { describe, expect, test, vi } from "vitest";
import { BlockStream } from "./blocks";
import { dialect } from "./dialect";
import { answerOf, splitSections } from "./sections";

const html = (text: string, growing = false) => new BlockStream().advance(text, growing).open;
const formulas = (text: string) =>
  Array.from(html(text).matchAll(/class="maths[^>]*>([^<]*)/g), (match) => match[1]);
const prose = (markup: string) =>
  markup.replace(/<span class="maths[^]*?<\/span>/g, "").replace(/<[^>]*>/g, "");

const REPLY = `# A title

Some **bold with *nested* words**, _slanted_, ~~gone~~, ***both***, \`code\` and a [link](https://example.org/a_(b)).
Then $x^2$, \\( p^* \\) and $2y + 1$ follow.

1. First
2. Second

3. Third, loose
   - [x] inner **one**
   - [ ] inner two

   \`\`\`sh
   ls

   pwd
   \`\`\`

A table:
| Name | Size |
|:-----|-----:|
| **a** | \`1\` |
| b<br>c | $n$ |

\\[
a
=
b
\\]

$$
c + d
$$

> Quoted **text**

---

\`\`\`python
def f():

    return 1
\`\`\`
The end.`;

describe("maths", () => {
  test.each([
    "It costs $5 and the other $10",
    "Between $5-$10, or $20/$30.",
    "Pay 5$ now and 10$ later",
    "Set $HOME/$USER and `$a$`",
    "From $5 to about 10$.",
    "Escaped \\$x\\$",
  ])("%s has none", (text) => expect(formulas(text)).toEqual([]));

  test.each([
    ["\\( p^* \\) and \\( q^* \\)", ["p^*", "q^*"]],
    ["So\n\\[\nx = 1\n\\]\nholds", ["x = 1"]],
    ["设$x=5$，", ["x=5"]],
    ["the $n$th costs $5, so $a_1$ wins", ["n", "a_1"]],
    ["$$\na\n\n- b\n$$", ["a\n\n- b"]],
    ["$$a$$ and $$b$$", ["a", "b"]],
  ])("%j is found", (text, expected) => expect(formulas(text)).toEqual(expected));
});

describe("hostile text", () => {
  test.each([
    "<img src=x onerror=alert(1)>",
    "<script>alert(1)</script>",
    "[x](javascript:alert(1))",
    "<javascript:alert(1)>",
    "![x](https://example.org/x.png)",
    '```"><img src=x>\n```',
  ])("%s is inert", (text) => expect(html(text)).not.toMatch(/<img|<script|href="javascript/));
});

describe("streaming", () => {
  test.each([1, 3, 17])("in steps of %i shows no markup and ends like the whole", (step) => {
    const stream = new BlockStream();
    let finished = "";
    for (let length = 0; length <= REPLY.length; length += step) {
      const progress = stream.advance(REPLY.slice(0, length), true);
      finished += progress.finished;
      const shown = prose(finished + progress.open);
      expect(shown, REPLY.slice(0, length)).not.toMatch(/[*_`|~$\\[\]^]|--|^#|&lt;|https/m);
    }
    expect(finished).toContain("<table>");
    expect(finished + stream.advance(REPLY, false).open).toBe(html(REPLY));
  });

  test("a finished block is not parsed again", () => {
    const stream = new BlockStream();
    stream.advance("Early words.\n\nLater\n", true);
    const parse = vi.spyOn(dialect, "parse");
    stream.advance("Early words.\n\nLater\nwords", true);
    expect(parse.mock.calls.map(([text]) => text).join("")).toBe("Later\nwords");
    parse.mockRestore();
  });

  test("prices and plain signs are not held back", () => {
    for (const text of ["It costs $5 and more", "2 * 3 is six", "use snake_case here"]) {
      expect(prose(html(text, true)).trim()).toBe(text);
    }
  });

  test("a late definition reaches an early link", () => {
    const stream = new BlockStream();
    const text = "See [this][1].\n\nMore.\n\n[1]: https://example.org\n";
    stream.advance(text.slice(0, 23), true);
    const { restart, open } = stream.advance(text, false);
    expect(restart).toBe(true);
    expect(open).toContain('href="https://example.org"');
  });
});

describe("reasoning", () => {
  const reply = "<think>\nLet me see.\n</think>\n\nFour.";

  test("no prefix shows a tag", () => {
    for (let length = 0; length <= reply.length; length++) {
      const texts = splitSections(reply.slice(0, length), true).map(({ text }) => text);
      expect(texts.join("")).not.toContain("<");
    }
  });

  test("is left out of the answer, unless it is code", () => {
    expect(answerOf(reply)).toBe("Four.");
    const listing = "```xml\n<think>\nx\n</think>\n```";
    expect(answerOf(listing)).toBe(listing);
  });
});
