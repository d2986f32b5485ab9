import {
  Archive,
  ArchiveRestore,
  FolderInput,
  Pencil,
  Pin,
  PinOff,
  Share,
  Trash2,
} from "lucide-react";
import { useSession } from "../api/client";
import type { Summary } from "../api/types";
import { changeConversation } from "../chat/conversations";
import { showDialog } from "../ui/Dialog";
import type { MenuItem } from "../ui/Menu";
import { toast, toastOnError } from "../ui/toasts";

/** The menu of a conversation, wherever it is shown. */
export function conversationActions(conversation: Summary): MenuItem[] {
  const { id, pinned, archived } = conversation;
  async function toggleArchived() {
    await changeConversation(id, { archived: !archived });
    if (!archived) toast("Archived. You can find it in Settings, or by searching.");
  }
  const share = {
    label: "Share",
    icon: Share,
    run: () => showDialog(import("../sharing/ShareDialog"), { conversation }),
  };
  return [
    ...(useSession.getState().features.sharing ? [share] : []),
    {
      label: "Rename",
      icon: Pencil,
      run: () => showDialog(import("./RenameDialog"), { conversation }),
    },
    {
      label: pinned ? "Unpin" : "Pin",
      icon: pinned ? PinOff : Pin,
      run: () => toastOnError(changeConversation(id, { pinned: !pinned })),
    },
    {
      label: "Move to project",
      icon: FolderInput,
      run: () => showDialog(import("./MoveDialog"), { conversation }),
    },
    {
      label: archived ? "Unarchive" : "Archive",
      icon: archived ? ArchiveRestore : Archive,
      run: () => toastOnError(toggleArchived()),
    },
    {
      label: "Delete",
      icon: Trash2,
      danger: true,
      run: () => showDialog(import("./DeleteDialog"), { conversation }),
    },
  ];
}
