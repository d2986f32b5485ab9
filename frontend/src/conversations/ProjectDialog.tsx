import { useCallback, useEffect, useRef } from "react";
import { api, data } from "../api/client";
import { MAX_LENGTH } from "../api/limits";
import { ofProject } from "../api/params";
import { revalidate, useRevision } from "../api/revalidation";
import type { Project } from "../api/types";
import { loadConversations, loadProjects, useConversations } from "../chat/conversations";
import { leaveDeletedProject } from "../chat/deletion";
import { BaseChecklist } from "../knowledge/BaseChecklist";
import { InstructionsNotice } from "../moderation/Cases";
import { navigate } from "../routing/router";
import { purgeUnsaved } from "../storage/unsaved";
import { Confirm, DeleteButton } from "../ui/Confirm";
import { closeDialog } from "../ui/Dialog";
import { edit, mergeSelection, patchOf, useEdits, valueOf, type Edits } from "../ui/edits";
import { Field, NameField } from "../ui/Field";
import { refocusComposer } from "../ui/focus";
import { FormDialog } from "../ui/FormDialog";
import { useLoaded } from "../ui/useLoaded";

const BASES = "/api/projects/{project_id}/knowledge-bases";

async function basesOf(project: { id: string }): Promise<string[]> {
  return (await data(api.GET(BASES, ofProject(project.id)))).ids;
}

export default function ProjectDialog({ project: opened }: { project?: Project }) {
  const project =
    useConversations(({ projects }) => projects.find(({ id }) => id === opened?.id)) ?? opened;
  const form = `project:${opened?.id ?? "new"}`;
  const edits = useEdits(form);
  const loadBaseIds = useCallback(async () => (opened ? basesOf(opened) : []), [opened]);
  const { data: usedIds } = useLoaded(loadBaseIds, useRevision());
  /** If a later step fails, the next try must not make a second project. */
  const made = useRef<Project>(undefined);
  useEffect(revalidate, []);

  async function save(value: (name: string) => string, edits: Edits) {
    const whole = { name: value("name"), instructions: value("instructions") };
    const target = project ?? made.current;
    const body = project ? patchOf(edits) : whole;
    const { id } = (made.current = await data(
      target
        ? api.PATCH("/api/projects/{project_id}", { ...ofProject(target.id), body })
        : api.POST("/api/projects", { body: whole }),
    ));
    if (edits.bases) {
      const { base, value: selected } = edits.bases as Record<"base" | "value", string[]>;
      const ids = mergeSelection(await basesOf({ id }), base, selected);
      await api.PUT(BASES, { ...ofProject(id), body: { ids } });
    }
    await loadProjects();
    if (project) return;
    navigate(`project/${id}`);
    requestAnimationFrame(refocusComposer);
  }
  const remove = project && <DeleteButton confirm={<DeleteProject project={project} />} />;
  return (
    <FormDialog
      title={project ? "Edit project" : "New project"}
      className="wide"
      action={project ? "Save" : "Create project"}
      persistAs={form}
      submit={save}
      extra={remove}
    >
      <NameField label="Name" defaultValue={project?.name} data-autofocus />
      <Field
        label="Instructions"
        name="instructions"
        rows={6}
        maxLength={MAX_LENGTH.instructions}
        defaultValue={project?.instructions}
        hint="Every chat in the project follows these, as well as your own instructions."
      />
      {project && <InstructionsNotice text={project.instructions} projectId={project.id} />}
      {usedIds && (
        <BaseChecklist
          legend="Knowledge bases"
          chosen={valueOf(edits, "bases", usedIds)}
          change={(ids) => edit(form, "bases", ids, usedIds)}
        />
      )}
    </FormDialog>
  );
}

function DeleteProject({ project }: { project: Project }) {
  async function run() {
    await api.DELETE("/api/projects/{project_id}", ofProject(project.id));
    await loadConversations();
    leaveDeletedProject();
    purgeUnsaved(project.id);
    closeDialog();
  }
  return (
    <Confirm title="Delete this project?" action="Delete project" run={run}>
      <strong>{project.name}</strong> and its instructions will be deleted. Its chats are kept.
    </Confirm>
  );
}
