/**
 * Makes the children of `parent`, from `first` on, equal to those of `wanted`. Nodes that need no
 * change are kept, and with them the reader's selection, focus and sideways scrolling.
 */
export function patchChildren(parent: Node, wanted: Node, first = 0): void {
  const present = Array.from(parent.childNodes).slice(first);
  const fresh = Array.from(wanted.childNodes);
  fresh.forEach((node, index) => {
    const old = present[index];
    if (!old) parent.appendChild(node);
    else if (!old.isEqualNode(node)) patchNode(old, node);
  });
  for (const extra of present.slice(fresh.length)) extra.remove();
}

function patchNode(old: ChildNode, fresh: ChildNode): void {
  if (old instanceof Text && fresh instanceof Text) {
    if (fresh.data.startsWith(old.data)) old.appendData(fresh.data.slice(old.length));
    else old.data = fresh.data;
  } else if (old.cloneNode().isEqualNode(fresh.cloneNode())) {
    patchChildren(old, fresh);
  } else {
    old.replaceWith(fresh);
  }
}
