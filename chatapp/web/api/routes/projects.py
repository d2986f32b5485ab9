from uuid import UUID

from django.db.models.functions import Lower
from ninja import Router

from chatapp.conversations import access
from chatapp.conversations.models import Project
from chatapp.preferences import changes as preferences
from chatapp.web.api import schemas
from chatapp.web.api.auth import SignedIn

router = Router()


@router.get("/projects", response=schemas.ProjectList)
def list_projects(request: SignedIn) -> schemas.ProjectList:
    projects = access.projects(request.auth).order_by(Lower("name"), "created_at")
    return schemas.ProjectList(items=list(map(_present, projects)))


@router.post("/projects", response=schemas.Project)
def create_project(request: SignedIn, payload: schemas.NewProject) -> schemas.Project:
    return _present(preferences.create_project(request.auth, payload.name, payload.instructions))


@router.patch("/projects/{project_id}", response=schemas.Project)
def change_project(
    request: SignedIn, project_id: UUID, payload: schemas.ProjectPatch
) -> schemas.Project:
    wanted = payload.model_dump(exclude_none=True)
    return _present(preferences.change_project(request.auth, project_id, wanted, payload.expected))


@router.delete("/projects/{project_id}", response={204: None})
def delete_project(request: SignedIn, project_id: UUID) -> None:
    """Its conversations are kept."""
    preferences.delete_project(request.auth, project_id)


def _present(project: Project) -> schemas.Project:
    return schemas.Project.model_validate(project, from_attributes=True)
