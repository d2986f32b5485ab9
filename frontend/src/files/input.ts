/** The ways in which a browser hands over files. */
import type { ClipboardEvent } from "react";

/** Asks for files, or with `camera` for a new photo. */
export function pickFiles(take: (files: File[]) => void, { camera = false } = {}): void {
  const input = Object.assign(document.createElement("input"), { type: "file", hidden: true });
  input.multiple = !camera;
  if (camera) {
    input.accept = "image/*";
    input.setAttribute("capture", "environment");
  }
  input.onchange = () => {
    take([...(input.files ?? [])]);
    input.remove();
  };
  input.oncancel = () => input.remove();
  // Safari forgets an input that is not on the page.
  document.body.append(input);
  input.click();
}

export function textFile(text: string): File {
  return new File([text], "Pasted text.txt", { type: "text/plain" });
}

/** What a paste should attach: its files, or its text if that has over `longest` characters. */
export function pastedFiles({ clipboardData }: ClipboardEvent, longest: number): File[] {
  const text = clipboardData.getData("text/plain");
  if (text.length > longest) return [textFile(text)];
  // Word and Excel add a picture of the text that was copied.
  return text && clipboardData.types.includes("text/html") ? [] : [...clipboardData.files];
}

/** With all that dropped folders hold. */
export async function droppedFiles({ items }: DataTransfer): Promise<File[]> {
  const found = Array.from(items, async (item) => {
    const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
    return entry?.isDirectory ? filesUnder(entry) : (file ?? []);
  });
  return (await Promise.all(found)).flat();
}

async function filesUnder(entry: FileSystemEntry): Promise<File[]> {
  if (entry.name.startsWith(".")) return [];
  if (entry.isFile) {
    const file = await new Promise<File>((...ends) => (entry as FileSystemFileEntry).file(...ends));
    // The folders stay in the name, or two files of one name would be taken for versions of one.
    return [new File([file], entry.fullPath.slice(1).replaceAll("/", " › "), file)];
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  const files: File[] = [];
  for (;;) {
    const batch = await new Promise<FileSystemEntry[]>((...ends) => reader.readEntries(...ends));
    if (batch.length === 0) return files;
    files.push(...(await Promise.all(batch.map(filesUnder))).flat());
  }
}
