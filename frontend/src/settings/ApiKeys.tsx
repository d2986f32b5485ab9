import { useState } from "react";
import { api, data } from "../api/client";
import { useRevision } from "../api/revalidation";
import { appUrl } from "../api/url";
import { Confirm } from "../ui/Confirm";
import { openDialog } from "../ui/Dialog";
import { ErrorNotice } from "../ui/ErrorNotice";
import { NameField } from "../ui/Field";
import { Form } from "../ui/Form";
import { formatDate } from "../ui/format";
import { useLoaded } from "../ui/useLoaded";
import { Secret } from "./Secret";

const load = () => data(api.GET("/api/account/keys"));

export function ApiKeys() {
  const { data: keys, error, reload } = useLoaded(load, useRevision());
  const [made, setMade] = useState<{ id: number; key: string }>();
  if (!keys) return error && <ErrorNotice>{error}</ErrorNotice>;

  async function create(value: (name: string) => string) {
    setMade(await data(api.POST("/api/account/keys", { body: { name: value("name") } })));
    reload();
  }
  const revoke = (key_id: number) =>
    openDialog(
      <Confirm
        title="Revoke this key?"
        action="Revoke"
        run={() =>
          api.DELETE("/api/account/keys/{key_id}", { params: { path: { key_id } } }).then(reload)
        }
      >
        Programs that use it will be refused from now on.
      </Confirm>,
    );

  return (
    <>
      <Form key={made?.id} persistAs="key" action="Create key" submit={create}>
        <NameField
          label="Name of a new key"
          placeholder="What will use it"
          hint={`A program with a key acts as you. OpenAI clients connect to ${appUrl("v1")}.`}
        />
      </Form>
      {made && keys.items.some(({ id }) => id === made.id) && (
        <div className="field" role="status">
          <p>Copy the key now. It is not shown again.</p>
          <Secret text={made.key} copy="Copy key" />
        </div>
      )}
      {keys.items.length === 0 ? (
        <p className="empty">You have no keys.</p>
      ) : (
        <ul className="plain-list rows">
          {keys.items.map(({ id, name, hint, created_at, last_used_at }) => (
            <li key={id}>
              <div className="clipped">
                {name || "Unnamed key"}
                <p className="hint">
                  …{hint} · Made {formatDate(created_at)} ·{" "}
                  {last_used_at ? `Last used ${formatDate(last_used_at)}` : "Never used"}
                </p>
              </div>
              <button className="button" onClick={() => revoke(id)}>
                Revoke
              </button>
            </li>
          ))}
        </ul>
      )}
    </>
  );
}
