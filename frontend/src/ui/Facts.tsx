import type { ComponentProps, ReactNode } from "react";

/** Names, each with its value. */
export function Facts({ facts, ...list }: { facts: [string, ReactNode][] } & ComponentProps<"dl">) {
  return (
    <dl className="facts" {...list}>
      {facts.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
