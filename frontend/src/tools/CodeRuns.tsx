/** The Run button of a reply's code blocks. The blocks are not React's, so results are portals. */
import { X } from "lucide-react";
import { useCallback, useEffect, useState, type RefObject } from "react";
import { createPortal } from "react-dom";
import { api, data } from "../api/client";
import { IconButton } from "../ui/IconButton";
import { useLoaded } from "../ui/useLoaded";
import { useTools } from "./available";
import { OutputFiles } from "./OutputFiles";
import { Output } from "./Steps";

interface Run {
  block: Element;
  code: string;
  startedAt: number;
}

interface Props {
  within: RefObject<HTMLElement | null>;
  /** The code sees the files of this message's chat. Null in a temporary one. */
  messageId: string | null;
}

export function CodeRuns({ within, messageId }: Props) {
  const allowed = useTools(({ items }) => items.some(({ name }) => name === "python"));
  const [runs, setRuns] = useState<Run[]>([]);
  useEffect(() => {
    const reply = within.current;
    if (!reply || !allowed) return;
    function start({ target, timeStamp }: MouseEvent) {
      const block = target instanceof Element && target.closest(".code-run")?.closest(".code");
      if (!block) return;
      const code = block.querySelector("code")?.textContent ?? "";
      const run = { block, code, startedAt: timeStamp };
      setRuns((runs) => [...runs.filter((other) => other.block !== block), run]);
    }
    reply.addEventListener("click", start);
    reply.setAttribute("data-runs", "");
    return () => {
      reply.removeEventListener("click", start);
      reply.removeAttribute("data-runs");
    };
  }, [within, allowed]);

  return runs.map((run) =>
    createPortal(
      <Result
        code={run.code}
        messageId={messageId}
        close={() => setRuns(runs.filter((other) => other !== run))}
      />,
      run.block,
      run.startedAt,
    ),
  );
}

interface ResultProps {
  code: string;
  messageId: string | null;
  close: () => void;
}

function Result({ code, messageId, close }: ResultProps) {
  const { data: result, error } = useLoaded(
    useCallback(
      () => data(api.POST("/api/tools/python/run", { body: { code, message_id: messageId } })),
      [code, messageId],
    ),
  );
  const text = result?.output ?? error;
  const failed = result?.failed ?? error !== undefined;
  return (
    <div className={failed ? "run failed" : "run"}>
      <div className="run-bar">
        <span role="status" className={text === undefined ? "shimmer" : undefined}>
          {text === undefined ? "Running" : failed ? "Failed" : "Output"}
        </span>
        <IconButton icon={X} label="Close output" onClick={close} />
      </div>
      {text && <Output text={text} />}
      <OutputFiles files={result?.files ?? []} />
    </div>
  );
}
