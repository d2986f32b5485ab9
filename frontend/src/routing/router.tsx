import type { ComponentProps } from "react";
import { create } from "zustand";
import { appUrl } from "../api/url";
import { changeUrl, onTraversal } from "./history";

export interface Route {
  /** The first part of the path: "" for a new chat, "c" for a conversation, and so on. */
  page: string;
  id: string;
  /** A message to scroll to. */
  message: string | null;
}

function read(): Route {
  const path = location.pathname.slice(new URL(document.baseURI).pathname.length);
  const [page = "", id = ""] = path.split("/");
  return { page, id, message: new URLSearchParams(location.search).get("message") };
}

export const useRoute = create(read);

onTraversal(() => useRoute.setState(read()));

export function navigate(path: string, { replace = false } = {}): void {
  changeUrl(appUrl(path), replace);
  useRoute.setState(read());
}

export function Link({ to, onClick, ...rest }: ComponentProps<"a"> & { to: string }) {
  return (
    <a
      {...rest}
      href={appUrl(to)}
      onClick={(event) => {
        if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
        event.preventDefault();
        navigate(to);
        onClick?.(event);
      }}
    />
  );
}
