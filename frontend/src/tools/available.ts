/** The tools that the person's policy allows. */
import {
  BookOpen,
  Calculator,
  FilePen,
  Globe,
  Plug,
  SquareTerminal,
  Table2,
  type LucideIcon,
} from "lucide-react";
import { create } from "zustand";
import { api, data } from "../api/client";
import type { ToolCard } from "../api/types";

export const useTools = create<{ items: ToolCard[] }>(() => ({ items: [] }));

export async function loadTools(): Promise<void> {
  useTools.setState(await data(api.GET("/api/tools")));
}

interface ToolDisplay {
  icon: LucideIcon;
  /** What a step says while it runs, and afterwards. */
  doing: string;
  done: string;
}

const DISPLAYS = new Map<string, ToolDisplay>([
  ["calculator", { icon: Calculator, doing: "Calculating", done: "Calculated" }],
  ["calculator.correction", { icon: Calculator, doing: "Checking", done: "Redid a sum" }],
  ["table.query", { icon: Table2, doing: "Querying", done: "Queried" }],
  ["python", { icon: SquareTerminal, doing: "Running Python", done: "Ran Python" }],
  ["web_search", { icon: Globe, doing: "Searching the web", done: "Searched the web" }],
  ["read_page", { icon: BookOpen, doing: "Reading the page", done: "Read the page" }],
  ["rewrite_file", { icon: FilePen, doing: "Rewriting", done: "Rewrote" }],
]);

export function displayOf({ name, title }: { name: string; title: string }): ToolDisplay {
  return DISPLAYS.get(name) ?? { icon: Plug, doing: `Using ${title}`, done: `Used ${title}` };
}
