import { Dialog } from "../ui/Dialog";

const IN_THE_COMPOSER = [
  { label: "Send, or queue during a reply", keys: "Enter" },
  { label: "New line", keys: "Shift+Enter" },
  { label: "Edit your last message", keys: "↑" },
];

const NAMES: Record<string, string> = {
  Mod: /Mac|iP/.test(navigator.userAgent) ? "⌘" : "Ctrl",
  Escape: "Esc",
};

export default function ShortcutsDialog({ shortcuts }: { shortcuts: typeof IN_THE_COMPOSER }) {
  return (
    <Dialog title="Keyboard shortcuts">
      <dl className="facts" tabIndex={0}>
        {[...IN_THE_COMPOSER, ...shortcuts].map(({ label, keys }) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>
              {keys.split("+").map((key) => (
                <kbd key={key}>{NAMES[key] ?? key}</kbd>
              ))}
            </dd>
          </div>
        ))}
      </dl>
    </Dialog>
  );
}
