/** What a draft has besides its words: files, and the chat's knowledge bases. */
import { Camera, Library, Paperclip, Plus, X } from "lucide-react";
import { useEffect } from "react";
import { draftKey } from "../chat/drafts";
import { choose, useChosenBases } from "../chat/knowledgeBases";
import type { Thread } from "../chat/threads";
import { addToTray, removeFromTray, restoreTray, useTray } from "../files/attachments";
import { DropZone } from "../files/DropZone";
import { pickFiles } from "../files/input";
import { UploadCard } from "../files/UploadCard";
import { LostBase } from "../knowledge/LostBaseNotice";
import { showDialog } from "../ui/Dialog";
import { restFocus } from "../ui/focus";
import { IconButton } from "../ui/IconButton";
import { hasTouchKeyboard } from "../ui/layout";
import { Menu, type MenuItem } from "../ui/Menu";
import { attempt } from "../ui/toasts";

function taker(thread: Thread) {
  return (files: File[]) => {
    addToTray(draftKey(thread), files);
    restFocus();
  };
}

export function AttachMenu({ thread }: { thread: Thread }) {
  const take = taker(thread);
  const camera = {
    label: "Take a photo",
    icon: Camera,
    run: () => pickFiles(take, { camera: true }),
  };
  const items = (): MenuItem[] => [
    { label: "Add files or photos", icon: Paperclip, run: () => pickFiles(take) },
    ...(hasTouchKeyboard() ? [camera] : []),
    {
      label: "Use a knowledge base",
      icon: Library,
      run: () => showDialog(import("../knowledge/SelectBasesDialog"), { thread }),
    },
  ];
  return (
    <Menu label="Attach" items={items}>
      <Plus />
    </Menu>
  );
}

export function Attachments({ thread }: { thread: Thread }) {
  const key = draftKey(thread);
  const uploads = useTray(key);
  const bases = useChosenBases(thread);
  useEffect(() => restoreTray(key), [key]);

  function detach(id: string) {
    const others = bases.map((base) => base.id).filter((other) => other !== id);
    attempt(choose(thread, others));
    restFocus();
  }

  return (
    <>
      <DropZone label="Add to this chat" take={taker(thread)} />
      <LostBase thread={thread} />
      {uploads.length + bases.length > 0 && (
        <ul className="plain-list tray" aria-label="Attachments">
          {bases.map(({ id, name }) => (
            <li key={id} className="base-chip">
              <Library /> <span className="clipped">{name}</span>
              <IconButton icon={X} label={`Stop using ${name}`} onClick={() => detach(id)} />
            </li>
          ))}
          {uploads.map((upload) => (
            <UploadCard
              key={upload.key}
              upload={upload}
              remove={() => {
                removeFromTray(key, upload);
                restFocus();
              }}
            />
          ))}
        </ul>
      )}
    </>
  );
}
