/** Opens dialogs by name. Their code is fetched after the first screen, and not as part of it. */
import { createElement, type ComponentProps, type FunctionComponent } from "react";
import { openDialog } from "../ui/Dialog";
import { toast } from "../ui/toasts";

type Catalogue = typeof import("./catalogue");

export function fetchDialogs(): Promise<Catalogue> {
  return import("./catalogue");
}

export function showDialog<Name extends keyof Catalogue>(
  name: Name,
  props: ComponentProps<Catalogue[Name]> & object,
): void {
  fetchDialogs().then(
    (catalogue) => openDialog(createElement(catalogue[name] as FunctionComponent<object>, props)),
    () => toast("That could not be loaded. Check your connection, then reload the page."),
  );
}
