import { Trash2 } from "lucide-react";
import { useState } from "react";
import { api, data } from "../api/client";
import type { KnowledgeBase } from "../api/types";
import { navigate } from "../shell/router";
import { Confirm } from "../ui/Confirm";
import { closeDialog, Dialog, openDialog } from "../ui/Dialog";
import { Field } from "../ui/Field";
import { Form } from "../ui/Form";
import { loadBases, ofBase, useBases } from "./bases";
import { Checklist } from "./Checklist";

export function BaseDialog({ base }: { base?: KnowledgeBase }) {
  const { groups = [] } = useBases();
  const [groupIds, setGroupIds] = useState(base?.group_ids ?? []);

  const left = (base?.group_ids ?? []).filter((id) => !groups.some((group) => group.id === id));

  async function save(value: (name: string) => string) {
    const body = { name: value("name"), description: value("description"), group_ids: groupIds };
    // Only what was changed here, so as not to undo what was changed elsewhere meanwhile.
    const changes = Object.entries(body).filter(
      ([name, now]) => String(now) !== String(base?.[name as keyof typeof body]),
    );
    const { id } = await data(
      base
        ? api.PATCH("/api/knowledge-bases/{base_id}", {
            ...ofBase(base.id),
            body: Object.fromEntries(changes),
          })
        : api.POST("/api/knowledge-bases", { body }),
    );
    await loadBases();
    navigate(`knowledge/${id}`);
  }

  const remove = base && (
    <button
      type="button"
      className="button quiet aside"
      onClick={() => openDialog(<DeleteBase base={base} />)}
    >
      <Trash2 /> Delete
    </button>
  );
  return (
    <Dialog title={base ? "Edit knowledge base" : "New knowledge base"} className="wide">
      <Form action={base ? "Save" : "Create"} closes submit={save} extra={remove}>
        <Field
          label="Name"
          name="name"
          defaultValue={base?.name}
          autoComplete="off"
          required
          data-autofocus
        />
        <Field label="Description" name="description" rows={2} defaultValue={base?.description} />
        <Checklist
          legend="Share with"
          options={[...groups, ...left.map((id) => ({ id, name: "A group that you have left" }))]}
          chosen={groupIds}
          change={setGroupIds}
          note={
            groups.length
              ? "Their members can search it and open its files. Only you can change it."
              : "You are in no group. An admin can add you to one."
          }
        />
      </Form>
    </Dialog>
  );
}

function DeleteBase({ base }: { base: KnowledgeBase }) {
  async function run() {
    await api.DELETE("/api/knowledge-bases/{base_id}", ofBase(base.id));
    navigate("knowledge", { replace: true });
    await loadBases();
    closeDialog();
  }
  return (
    <Confirm title="Delete this knowledge base?" action="Delete knowledge base" run={run}>
      <strong>{base.name}</strong> and its files will be deleted, for everyone who uses it.
    </Confirm>
  );
}
