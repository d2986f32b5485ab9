import { Dialog } from "../ui/Dialog";
import { Facts } from "../ui/Facts";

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
  const all = [...IN_THE_COMPOSER, ...shortcuts];
  const keycaps = (keys: string) =>
    keys.split("+").map((key) => <kbd key={key}>{NAMES[key] ?? key}</kbd>);
  return (
    <Dialog title="Keyboard shortcuts">
      <Facts facts={all.map(({ label, keys }) => [label, keycaps(keys)])} tabIndex={0} />
    </Dialog>
  );
}
