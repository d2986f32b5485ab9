import DOMPurify from "dompurify";
import { memo, useLayoutEffect, useRef, type MouseEvent } from "react";
import { copyText } from "../ui/clipboard";
import { BlockStream } from "./blocks";
import { decorate } from "./decorate";
import "./markdown.css";
import { patchChildren } from "./patch";

// The dialect emits nothing unsafe; this is the second lock on the same door.
DOMPurify.setConfig({
  ALLOWED_TAGS: [
    ..."p br hr h1 h2 h3 h4 h5 h6 blockquote ul ol li a strong em del code pre".split(" "),
    ..."table thead tbody tr th td div span button".split(" "),
  ],
  ALLOWED_ATTR: "class href target rel align start value type tabindex role".split(" "),
  RETURN_DOM_FRAGMENT: true,
});

function toNodes(html: string): DocumentFragment {
  const nodes = DOMPurify.sanitize(html, { RETURN_DOM_FRAGMENT: true }) ?? new DocumentFragment();
  decorate(nodes);
  return nodes;
}

/** The parser's patterns compile on first use. Samples spread that over the page's idle time. */
function warmUp([sample, ...rest]: string[]): void {
  if (sample === undefined) return;
  setTimeout(() => {
    DOMPurify.sanitize(new BlockStream().advance(sample, true).open);
    warmUp(rest);
  }, 20);
}

warmUp(["a", "# a\n\nb\n", "**a** *b* `c` _d_ e", "1. a\n   - b\n", "| a |\n|---|\n| b |\n"]);

/** Owns the children of `root`: first the finished blocks, never touched again, then the rest. */
class IncrementalRenderer {
  private readonly blocks = new BlockStream();
  private finishedNodes = 0;

  constructor(private readonly root: HTMLElement) {}

  render(text: string, growing: boolean): void {
    const { restart, finished, open } = this.blocks.advance(text, growing);
    if (restart) this.finishedNodes = 0;
    const first = this.finishedNodes;
    const nodes = finished ? toNodes(finished) : new DocumentFragment();
    this.finishedNodes += nodes.childNodes.length;
    if (open) nodes.append(toNodes(open));
    patchChildren(this.root, nodes, first);
  }
}

async function copyCode({ target }: MouseEvent): Promise<void> {
  if (!(target instanceof HTMLElement) || !target.matches(".code-copy")) return;
  if (!(await copyText(target.closest(".code")?.querySelector("code")?.textContent ?? ""))) return;
  target.textContent = "Copied";
  setTimeout(() => (target.textContent = "Copy"), 1500);
}

interface Props {
  text: string;
  growing?: boolean;
}

export const Markdown = memo(function Markdown({ text, growing = false }: Props) {
  const root = useRef<HTMLDivElement>(null);
  const renderer = useRef<IncrementalRenderer>(null);
  useLayoutEffect(() => {
    if (!root.current) return;
    renderer.current ??= new IncrementalRenderer(root.current);
    renderer.current.render(text, growing);
  }, [text, growing]);
  return <div ref={root} className="markdown" dir="auto" onClick={(e) => void copyCode(e)} />;
});
