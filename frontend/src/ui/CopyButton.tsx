import { Check, Copy } from "lucide-react";
import { useState } from "react";
import { copyText } from "./clipboard";
import { IconButton } from "./IconButton";

export function CopyButton({ text, label = "Copy" }: { text: () => string; label?: string }) {
  const [copied, setCopied] = useState(false);
  async function copy() {
    setCopied(await copyText(text()));
    setTimeout(() => setCopied(false), 1500);
  }
  return (
    <IconButton
      icon={copied ? Check : Copy}
      label={copied ? "Copied" : label}
      onClick={() => void copy()}
    />
  );
}
