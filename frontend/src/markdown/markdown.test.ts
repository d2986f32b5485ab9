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
    "Compter 5$-10$ ou 20$/mois et 200$/an.",
    "20 $/mois, 30 $/an",
    "Cheap ($$) or dear ($$$).",
    "$, $$, $$$ or $$$$",
    "From $$ to $$, or $$-$$$",
    "$$ = fair\n$$$ = dear",
    "Price ($/kg) and cost ($/lb), in ($) or ($)",
    "US$/h or C$/h",
    "月5$、年50$です",
    "Price: $$\nOther: $$",
    "Joe's $$ · Ann's $$",
  ])("%s has none", (text) => expect(formulas(text)).toEqual([]));

  test.each([
    ["\\( p^* \\) and \\( q^* \\)", ["p^*", "q^*"]],
    ["So\n\\[\nx = 1\n\\]\nholds", ["x = 1"]],
    ["设$x=5$，", ["x=5"]],
    ["the $n$th costs $5, so $a_1$ wins", ["n", "a_1"]],
    ["$$\na\n\n- b\n$$", ["a\n\n- b"]],
    ["$$a$$ and $$b$$", ["a", "b"]],
    [
      "CO$_2$, 5$\\times$3, $[0, 1)$, ($f(x)$), $a$$b$",
      ["_2", "\\times", "[0, 1)", "f(x)", "a", "b"],
    ],
    ["So $$ E = mc^2 $$ and $$2 + 2$$", ["E = mc^2", "2 + 2"]],
    ["So $$ax + by + c$$, and then$$x=1$$", ["ax + by + c", "x=1"]],
  ])("%j is found", (text, expected) => expect(formulas(text)).toEqual(expected));
});

describe("nothing that was written is lost", () => {
  const cells = (text: string) =>
    Array.from(html(text).matchAll(/<t[hd]>(.*?)<\/t[hd]>/g), ([, cell]) =>
      cell?.replace(/<[^>]*>/g, ""),
    );

  test.each([
    ["| Chance | $P(A|B)=0.3$ |", ["Chance", "P(A|B)=0.3"]],
    ["| \\(|x|\\) | `a || b` |", ["|x|", "a || b"]],
    ["$|x|$ | size", ["|x|", "size"]],
    ["| a | b | c | d |", ["a", "b | c | d"]],
    ["| a \\| b | c |", ["a | b", "c"]],
    ["|$a|b$|", ["$a", "b$"]],
    ["| $5 | 6$ | 7 |", ["$5", "6$ | 7"]],
  ])("in the row %s", (row, expected) => {
    expect(cells(`| A | B |\n|---|---|\n${row}\n\nAfter`).slice(2)).toEqual(expected);
  });

  test("in a table's head", () => {
    expect(cells("Text\n| $|x|$ | B |\n|---|---|\n| 1 | 2 |")).toEqual(["|x|", "B", "1", "2"]);
  });

  test.each([
    "2*3*4 and a*b + c*d and (a)*(b)*c",
    "2**3 + x**2 + y**(1/2)",
    "Call __init__ in __main__.py",
    "handlers[0](event) and [the guide](docs/guide.md)",
    "[1]: Smith",
    "使用*.py和*.js文件",
  ])("in %s", (text) => expect(prose(html(text)).trim()).toBe(text));

  test("in a list's numbers", () => {
    expect(html("2. a\n5. b")).toContain('<li value="5">b');
    for (const text of ["1. a\n1. b", "3. a\n4. b"]) expect(html(text)).not.toContain("value");
  });

  test("in the text after an address", () => {
    expect(html("见https://example.org/a，然后")).toContain("/a</a>，然后");
  });
});

describe("emphasis beside punctuation", () => {
  test.each([
    ["**注意：**请先保存。", "<b>注意：</b>请先保存。"],
    ["**注意：**请先**保存**。", "<b>注意：</b>请先<b>保存</b>。"],
    ["これは**「重要」**です", "これは<b>「重要」</b>です"],
    ["**스크립트(script)**는", "<b>스크립트(script)</b>는"],
    ["用**`ls`**命令和*“引号”*吧", "用<b><code>ls</code></b>命令和<em>“引号”</em>吧"],
    ["**注意：*很*重要。**请", "<b>注意：<em>很</em>重要。</b>请"],
    ["~~删除。~~然后", "<del>删除。</del>然后"],
    ["**Note:**save", "<b>Note:</b>save"],
    ["un**believ**able, __two words__", "un<b>believ</b>able, <b>two words</b>"],
  ])("%s", (text, expected) => {
    for (const growing of [false, true]) {
      expect(html(`${text} x`, growing).replaceAll("strong>", "b>")).toBe(`<p>${expected} x</p>\n`);
    }
  });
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
