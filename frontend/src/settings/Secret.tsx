import { CopyButton } from "../ui/CopyButton";

/** Something that is shown once, to be copied. */
export function Secret({ text, copy }: { text: string; copy: string }) {
  return (
    <div className="secret">
      <code className={text.includes("\n") ? "columns" : undefined}>{text}</code>
      <CopyButton label={copy} text={() => text} />
    </div>
  );
}
