import { loadBases } from "../chat/knowledgeBases";
import { pluralize } from "../ui/format";
import { useLoaded } from "../ui/useLoaded";
import { Checklist } from "./Checklist";

interface Props {
  legend: string;
  chosen: string[];
  change: (ids: string[]) => void;
}

export function BaseChecklist(props: Props) {
  const { data, error } = useLoaded(loadBases);
  const options = (data?.items ?? []).map(({ id, name, file_count }) => ({
    id,
    name,
    hint: pluralize(file_count, "file"),
  }));
  const none = data && !options.length ? "You have none yet. Make one under Knowledge." : undefined;
  return <Checklist {...props} options={options} note={error ?? none} />;
}
