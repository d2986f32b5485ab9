import { Check, type LucideIcon } from "lucide-react";
import { useLayoutEffect, useRef, useState, type KeyboardEvent, type ReactNode } from "react";
import { useBackCloses } from "../routing/history";
import "./overlays.css";

export interface MenuItem {
  label: string;
  /** A second line. */
  hint?: string;
  icon?: LucideIcon;
  /** Makes it one of a set of choices. */
  checked?: boolean;
  danger?: boolean;
  run: () => void;
}

interface Props {
  label: string;
  className?: string;
  items: () => MenuItem[];
  onOpen?: () => void;
  children: ReactNode;
}

/** A button that opens a list of actions. */
export function Menu({ label, className = "icon-button", items, onOpen, children }: Props) {
  const [anchor, setAnchor] = useState<HTMLElement>();
  return (
    <>
      <button
        type="button"
        className={className}
        aria-label={label}
        aria-haspopup="menu"
        aria-expanded={anchor !== undefined}
        onClick={(event) => {
          setAnchor(anchor ? undefined : event.currentTarget);
          if (!anchor) onOpen?.();
        }}
      >
        {children}
      </button>
      {anchor && (
        <Popup label={label} anchor={anchor} items={items()} close={() => setAnchor(undefined)} />
      )}
    </>
  );
}

interface PopupProps {
  label: string;
  anchor: HTMLElement;
  items: MenuItem[];
  close: () => void;
}

function Popup({ label, anchor, items, close }: PopupProps) {
  const ref = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (!ref.current) return;
    ref.current.showPopover();
    place(ref.current, anchor.getBoundingClientRect());
    ref.current.querySelector("button")?.focus();
  }, [anchor]);

  function leave() {
    anchor.focus();
    close();
  }

  useBackCloses(leave);

  function onKeyDown(event: KeyboardEvent) {
    const buttons = Array.from(event.currentTarget.querySelectorAll("button"));
    const at = buttons.findIndex((button) => button === document.activeElement);
    const next = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: -1 }[event.key];
    if (next !== undefined) buttons.at(next % buttons.length)?.focus();
    else if (event.key === "Escape" || event.key === "Tab") leave();
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  return (
    <div
      ref={ref}
      popover="manual"
      className="menu"
      role="menu"
      aria-label={label}
      onKeyDown={onKeyDown}
    >
      <div className="menu-outside" onClick={({ detail }) => detail < 2 && leave()} />
      {items.map(({ label, hint, icon: Icon, checked, danger, run }) => (
        <button
          key={`${label}\n${hint}`}
          type="button"
          role={checked === undefined ? "menuitem" : "menuitemradio"}
          aria-checked={checked}
          tabIndex={-1}
          className={danger ? "danger" : undefined}
          onClick={() => {
            leave();
            run();
          }}
        >
          {Icon && <Icon />}
          <span className="clipped">
            {label}
            {hint && <small className="hint">{hint}</small>}
          </span>
          {checked && <Check />}
        </button>
      ))}
    </div>
  );
}

/** Below the button if there is room, else above it, and always inside the window. */
function place(menu: HTMLElement, button: DOMRect): void {
  const { offsetWidth: width, offsetHeight: height } = menu;
  const fitsBelow = button.bottom + height + 12 < innerHeight;
  menu.style.top = `${fitsBelow ? button.bottom + 4 : Math.max(8, button.top - height - 4)}px`;
  menu.style.left = `${Math.max(8, Math.min(button.left, innerWidth - width - 8))}px`;
}
