import { api, data } from "../api/client";
import { MAX_LENGTH } from "../api/limits";
import { ofBase } from "../api/params";
import type { KnowledgeBase } from "../api/types";
import { loadBases, useBases } from "../chat/knowledgeBases";
import { navigate } from "../routing/router";
import { Confirm, DeleteButton } from "../ui/Confirm";
import { closeDialog } from "../ui/Dialog";
import { edit, mergeSelection, patchOf, useEdits, valueOf, type Edits } from "../ui/edits";
import { Field, NameField } from "../ui/Field";
import { FormDialog } from "../ui/FormDialog";
import { Checklist } from "./Checklist";

export function BaseDialog({ base: opened }: { base?: KnowledgeBase }) {
  const { groups = [], items } = useBases();
  const base = items?.find(({ id }) => id === opened?.id) ?? opened;
  const form = `base:${opened?.id ?? "new"}`;
  const sharedWith = base?.group_ids ?? [];
  const groupIds = valueOf(useEdits(form), "groups", sharedWith);
  const left = sharedWith.filter((id) => !groups.some((group) => group.id === id));

  async function save(value: (name: string) => string, edits: Edits) {
    const now = edits.groups && (await loadBases()).items.find(({ id }) => id === base?.id);
    const group_ids =
      edits.groups && mergeSelection(now?.group_ids ?? [], edits.groups.base as number[], groupIds);
    const { id } = await data(
      base
        ? api.PATCH("/api/knowledge-bases/{base_id}", {
            ...ofBase(base.id),
            body: { ...patchOf(edits), group_ids },
          })
        : api.POST("/api/knowledge-bases", {
            body: { name: value("name"), description: value("description"), group_ids },
          }),
    );
    await loadBases();
    navigate(`knowledge/${id}`);
  }

  const remove = base && <DeleteButton confirm={<DeleteBase base={base} />} />;
  return (
    <FormDialog
      title={base ? "Edit knowledge base" : "New knowledge base"}
      className="wide"
      action={base ? "Save" : "Create"}
      persistAs={form}
      submit={save}
      extra={remove}
    >
      <NameField label="Name" defaultValue={base?.name} data-autofocus />
      <Field
        label="Description"
        name="description"
        rows={2}
        maxLength={MAX_LENGTH.description}
        defaultValue={base?.description}
      />
      <Checklist
        legend="Share with"
        options={[...groups, ...left.map((id) => ({ id, name: "A group that you have left" }))]}
        chosen={groupIds}
        change={(ids) => edit(form, "groups", ids, sharedWith)}
        note={
          groups.length
            ? "Their members can search it and open its files. Only you can change it."
            : "You are in no group. An admin can add you to one."
        }
      />
    </FormDialog>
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
