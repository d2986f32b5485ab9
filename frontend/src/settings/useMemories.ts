import { api, data } from "../api/client";
import { useRevision } from "../api/revalidation";
import { useLoaded } from "../ui/useLoaded";

const load = () => data(api.GET("/api/memories"));

export function useMemories() {
  return useLoaded(load, useRevision());
}
