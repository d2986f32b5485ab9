import { toast } from "./toasts";

/** Copies `text`, and says whether that worked. */
export async function copyText(text: string): Promise<boolean> {
  const copied = await (window.isSecureContext ? viaClipboard(text) : viaSelection(text));
  if (!copied) toast("The browser did not allow copying. Select the text and copy it yourself.");
  return copied;
}

function viaClipboard(text: string): Promise<boolean> {
  return navigator.clipboard.writeText(text).then(
    () => true,
    () => viaSelection(text),
  );
}

/** Browsers keep the clipboard API from pages on plain HTTP, as on an office network. */
function viaSelection(text: string): boolean {
  const focused = document.activeElement;
  const field = Object.assign(document.createElement("textarea"), { value: text });
  field.className = "offscreen";
  (document.querySelector("dialog[open]") ?? document.body).append(field);
  field.select();
  const copied = document.execCommand("copy");
  field.remove();
  if (focused instanceof HTMLElement) focused.focus();
  return copied;
}
