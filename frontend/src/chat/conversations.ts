/** The person's conversations and projects, as the lists show them. */
import { create } from "zustand";
import { api, data } from "../api/client";
import { latestOnly } from "../api/revalidation";
import type { components } from "../api/schema";
import type { Project, Summary } from "../api/types";

interface Conversations {
  loaded: boolean;
  conversations: Record<string, Summary>;
  /** The cursor of the next page. */
  next: string | null;
  /** The list is complete back to this time. Older conversations are known only by chance. */
  horizon: string;
  projects: Project[];
}

export const useConversations = create<Conversations>(() => ({
  loaded: false,
  conversations: {},
  next: null,
  horizon: "",
  projects: [],
}));

interface Filter {
  cursor?: string;
  pinned?: boolean;
  archived?: boolean;
  project_id?: string;
}

function fetchPage(query: Filter) {
  return data(api.GET("/api/conversations", { params: { query } }));
}

/** Every page of a short list, such as a project's. */
export async function fetchAll(filter: Filter): Promise<Summary[]> {
  const { items, next } = await fetchPage(filter);
  return next ? [...items, ...(await fetchAll({ ...filter, cursor: next }))] : items;
}

export async function loadConversations(): Promise<void> {
  const [page, pinned] = await Promise.all([
    fetchPage({}),
    fetchAll({ pinned: true }),
    loadProjects(),
  ]);
  // Whatever the first page should have held, and does not, was deleted or archived meanwhile.
  const horizon = horizonOf(page);
  const known = Object.values(useConversations.getState().conversations);
  const older = known.filter(
    (item) => item.archived || (!item.pinned && item.updated_at < horizon),
  );
  const conversations = byId([...older, ...page.items, ...pinned]);
  useConversations.setState({ loaded: true, conversations, next: page.next, horizon });
}

export async function loadMoreConversations(): Promise<void> {
  const cursor = useConversations.getState().next;
  if (!cursor) return;
  const page = await fetchPage({ cursor });
  putConversations(...page.items);
  useConversations.setState({ next: page.next, horizon: horizonOf(page) });
}

const showProjects = latestOnly(({ items }: { items: Project[] }) =>
  useConversations.setState({ projects: items }),
);

export function loadProjects(): Promise<void> {
  return showProjects(data(api.GET("/api/projects")));
}

export function putConversations(...items: Summary[]): void {
  useConversations.setState(({ conversations }) => ({
    conversations: { ...conversations, ...byId(items) },
  }));
}

export function dropConversation(id: string): void {
  const rest = Object.values(useConversations.getState().conversations).filter(
    (item) => item.id !== id,
  );
  useConversations.setState({ conversations: byId(rest) });
}

type Change = components["schemas"]["ConversationPatch"];

export async function changeConversation(conversation_id: string, body: Change): Promise<void> {
  const params = { path: { conversation_id } };
  putConversations(await data(api.PATCH("/api/conversations/{conversation_id}", { params, body })));
}

export function newestFirst(conversations: Record<string, Summary>): Summary[] {
  return Object.values(conversations).sort((a, b) => (a.updated_at < b.updated_at ? 1 : -1));
}

export function titleOf(conversation: Summary): string {
  return conversation.title || "New chat";
}

function horizonOf(page: { items: Summary[]; next: string | null }): string {
  return (page.next && page.items.at(-1)?.updated_at) ?? "";
}

function byId(items: Summary[]): Record<string, Summary> {
  return Object.fromEntries(items.map((item) => [item.id, item]));
}
