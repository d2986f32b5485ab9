/** What a draft has besides its words: files, and the chat's knowledge bases. */
import { Camera, Library, Paperclip, Plus, X } from "lucide-react";
import { useEffect } from "react";
import { draftKey } from "../chat/drafts";
import { selectBases, useSelectedBases } from "../chat/knowledgeBases";
import type { Thread } from "../chat/threads";
import {
  addAttachments,
  removeAttachment,
  restoreAttachments,
  useAttachments,
} from "../files/attachments";
import { DropZone } from "../files/DropZone";
import { pickFiles } from "../files/input";
import { UploadCard } from "../files/UploadCard";
import { LostBaseNotice } from "../knowledge/LostBaseNotice";
import { showDialog } from "../ui/Dialog";
import { refocusComposer } from "../ui/focus";
import { IconButton } from "../ui/IconButton";
import { hasTouchKeyboard } from "../ui/layout";
import { Menu, type MenuItem } from "../ui/Menu";
import { toastOnError } from "../ui/toasts";

function attacher(thread: Thread) {
  return (files: File[]) => {
    addAttachments(draftKey(thread), files);
    refocusComposer();
  };
}

export function AttachMenu({ thread }: { thread: Thread }) {
  const take = attacher(thread);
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
  const uploads = useAttachments(key);
  const bases = useSelectedBases(thread);
  useEffect(() => restoreAttachments(key), [key]);

  function detach(id: string) {
    const others = bases.map((base) => base.id).filter((other) => other !== id);
    toastOnError(selectBases(thread, others));
    refocusComposer();
  }

  return (
    <>
      <DropZone label="Add to this chat" take={attacher(thread)} />
      <LostBaseNotice thread={thread} />
      {uploads.length + bases.length > 0 && (
        <ul className="plain-list attachments" aria-label="Attachments">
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
                removeAttachment(key, upload);
                refocusComposer();
              }}
            />
          ))}
        </ul>
      )}
    </>
  );
}
