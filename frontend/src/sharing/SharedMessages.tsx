import { Paperclip } from "lucide-react";
import type { components } from "../api/schema";
import { ReplyText } from "../markdown/ReplyText";
import { Bubble } from "../ui/Bubble";
import { pluralize } from "../ui/format";
import { Note } from "../ui/Note";
import "./shared.css";

interface Props {
  messages: components["schemas"]["SharedMessage"][];
  chartUrl: (id: string) => string;
}

/** What a link shows, both to its readers and in its maker's preview. */
export function SharedMessages({ messages, chartUrl }: Props) {
  return messages.map(({ id, role, content, charts, files_left_out }) => (
    <article
      key={id}
      className={role === "user" ? "message user" : "message reply"}
      aria-label={role === "user" ? "Question" : "Hearth"}
    >
      {charts.map((chart) => (
        <img key={chart.id} className="shared-chart" src={chartUrl(chart.id)} alt="A chart" />
      ))}
      {role === "user" ? <Bubble text={content} /> : <ReplyText text={content} />}
      {files_left_out > 0 && (
        <Note icon={Paperclip}>
          {pluralize(files_left_out, "file")} left out of this shared chat
        </Note>
      )}
    </article>
  ));
}
