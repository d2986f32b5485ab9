import { Folder, FolderOpen, FolderPlus } from "lucide-react";
import { useConversations } from "../chat/conversations";
import { Link, useRoute } from "../routing/router";
import { showDialog } from "../ui/Dialog";

export function Projects() {
  const projects = useConversations((library) => library.projects);
  const openId = useRoute(({ id }) => id);
  return (
    <section>
      <h2>Projects</h2>
      <ul className="plain-list">
        {projects.map(({ id, name }) => (
          <li key={id}>
            <Link to={`project/${id}`} className="entry" aria-current={id === openId && "page"}>
              {id === openId ? <FolderOpen /> : <Folder />}
              <span className="clipped">{name}</span>
            </Link>
          </li>
        ))}
      </ul>
      <button
        className="entry"
        onClick={() => showDialog(import("../conversations/ProjectDialog"), {})}
      >
        <FolderPlus /> New project
      </button>
    </section>
  );
}
