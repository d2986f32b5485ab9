import { ArrowDown } from "lucide-react";
import {
  Component,
  useImperativeHandle,
  useLayoutEffect,
  useRef,
  useState,
  type ReactNode,
  type Ref,
  type RefObject,
} from "react";
import { IconButton } from "../ui/IconButton";

export interface ViewportHandle {
  toEnd: () => void;
}

/** Within this many pixels of the end counts as being there. */
const SLACK = 4;

/** Follows the end of growing content until the reader scrolls up, and again once they return. */
class ScrollAnchor {
  private following = true;
  private top = 0;
  private height = 0;
  private readonly observer = new ResizeObserver(() => this.resized());

  constructor(
    private readonly view: HTMLElement,
    private readonly onAway: (away: boolean) => void,
  ) {
    for (const element of [view, ...view.children]) this.observer.observe(element);
    view.onscroll = () => this.measure();
    this.toEnd();
  }

  close(): void {
    this.observer.disconnect();
  }

  toEnd(): void {
    this.view.scrollTop = this.view.scrollHeight;
    this.measure();
  }

  /** Keeps the reader's place after content was added above it. */
  prepended(): void {
    this.view.scrollTop = this.top + this.view.scrollHeight - this.height;
    this.measure();
  }

  private resized(): void {
    // The reader may have moved since the last scroll event.
    this.measure();
    if (this.following) this.toEnd();
  }

  measure(): void {
    const { scrollTop, scrollHeight, clientHeight } = this.view;
    const distance = scrollHeight - scrollTop - clientHeight;
    // The content may have grown between the reader reaching its end and this event.
    const reachedOldEnd =
      scrollTop > this.top && Math.abs(this.height - scrollTop - clientHeight) <= SLACK;
    if (distance <= SLACK || reachedOldEnd) this.following = true;
    else if (scrollTop < this.top) this.following = false;
    // The browser's own anchoring would look like the reader scrolling up.
    this.view.style.overflowAnchor = this.following ? "none" : "auto";
    this.top = scrollTop;
    this.height = scrollHeight;
    this.onAway(!this.following && distance > 80);
  }
}

/** A class, since no hook runs just before the DOM changes. Scroll events come a frame late. */
class KeepPlace extends Component<{ firstId?: string; anchor: RefObject<ScrollAnchor | null> }> {
  override getSnapshotBeforeUpdate(before: { firstId?: string }) {
    if (before.firstId !== this.props.firstId) this.props.anchor.current?.measure();
    return null;
  }
  override componentDidUpdate(before: { firstId?: string }) {
    if (before.firstId !== this.props.firstId) this.props.anchor.current?.prepended();
  }
  override render = () => null;
}

interface Props {
  ref: Ref<ViewportHandle>;
  /** Changes when earlier content is added. */
  firstId: string | undefined;
  children: ReactNode;
}

export function Viewport({ ref, firstId, children }: Props) {
  const view = useRef<HTMLDivElement>(null);
  const anchor = useRef<ScrollAnchor>(null);
  const [away, setAway] = useState(false);
  const toEnd = () => anchor.current?.toEnd();
  useImperativeHandle(ref, () => ({ toEnd }), []);
  useLayoutEffect(() => {
    anchor.current = view.current && new ScrollAnchor(view.current, setAway);
    return () => anchor.current?.close();
  }, []);
  return (
    <div className="viewport">
      <div
        ref={view}
        className="scroller"
        data-scroller
        role="region"
        aria-label="Messages"
        tabIndex={0}
      >
        <div className="column">{children}</div>
      </div>
      {/* After the messages, whose layout effects fill them in. */}
      <KeepPlace firstId={firstId} anchor={anchor} />
      {away && (
        <IconButton icon={ArrowDown} label="Scroll to the end" className="to-end" onClick={toEnd} />
      )}
    </div>
  );
}
