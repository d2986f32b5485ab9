import { Trash2 } from "lucide-react";
import { useCallback, useState } from "react";
import { api, data } from "../api/client";
import type { Project } from "../api/types";
import { BaseChecklist } from "../knowledge/ChooseBases";
import { navigate } from "../shell/router";
import { restFocus } from "../shell/shortcuts";
import { Confirm } from "../ui/Confirm";
import { closeDialog, Dialog, openDialog } from "../ui/Dialog";
import { Field } from "../ui/Field";
import { Form } from "../ui/Form";
import { useLoaded } from "../ui/useLoaded";
import { loadLibrary, loadProjects } from "./conversations";

const BASES = "/api/projects/{project_id}/knowledge-bases";

const ofProject = ({ id }: { id: string }) => ({ params: { path: { project_id: id } } });

export function ProjectDialog({ project }: { project?: Project }) {
  const loadBaseIds = useCallback(
    async () => (project ? (await data(api.GET(BASES, ofProject(project)))).ids : []),
    [project],
  );
  const { data: usedIds } = useLoaded(loadBaseIds);
  const [baseIds, setBaseIds] = useState<string[]>();

  async function save(value: (name: string) => string) {
    const body = { name: value("name"), instructions: value("instructions") };
    const { id } = await data(
      project
        ? api.PATCH("/api/projects/{project_id}", { ...ofProject(project), body })
        : api.POST("/api/projects", { body }),
    );
    if (baseIds) await api.PUT(BASES, { ...ofProject({ id }), body: { ids: baseIds } });
    await loadProjects();
    if (project) return;
    navigate(`project/${id}`);
    requestAnimationFrame(restFocus);
  }
  const remove = project && (
    <button
      type="button"
      className="button quiet aside"
      onClick={() => openDialog(<DeleteProject project={project} />)}
    >
      <Trash2 /> Delete
    </button>
  );
  return (
    <Dialog title={project ? "Edit project" : "New project"} className="wide">
      <Form action={project ? "Save" : "Create project"} closes submit={save} extra={remove}>
        <Field
          label="Name"
          name="name"
          defaultValue={project?.name}
          autoComplete="off"
          required
          data-autofocus
        />
        <Field
          label="Instructions"
          name="instructions"
          rows={6}
          defaultValue={project?.instructions}
          hint="Every chat in the project follows these, as well as your own instructions."
        />
        {usedIds && (
          <BaseChecklist legend="Knowledge bases" chosen={baseIds ?? usedIds} change={setBaseIds} />
        )}
      </Form>
    </Dialog>
  );
}

function DeleteProject({ project }: { project: Project }) {
  async function run() {
    await api.DELETE("/api/projects/{project_id}", ofProject(project));
    await loadLibrary();
    navigate("", { replace: true });
    closeDialog();
  }
  return (
    <Confirm title="Delete this project?" action="Delete project" run={run}>
      <strong>{project.name}</strong> and its instructions will be deleted. Its chats are kept.
    </Confirm>
  );
}
