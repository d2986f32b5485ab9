from uuid import UUID

from django.db.models.functions import Lower
from ninja import Router

from chatapp.api import schemas
from chatapp.api.auth import SignedIn
from chatapp.conversations import access, changes
from chatapp.conversations.models import MAX_PROJECTS, Project
from chatapp.errors import ConflictError
from chatapp.policies import erasure

router = Router()


@router.get("/projects", response=schemas.ProjectList)
def list_projects(request: SignedIn) -> schemas.ProjectList:
    projects = access.projects(request.auth).order_by(Lower("name"), "created_at")
    return schemas.ProjectList(items=list(map(_present, projects)))


@router.post("/projects", response=schemas.Project)
def create_project(request: SignedIn, payload: schemas.NewProject) -> schemas.Project:
    if access.projects(request.auth).count() >= MAX_PROJECTS:
        raise ConflictError(f"You have {MAX_PROJECTS:,} projects. Delete one first.")
    return _present(Project.objects.create(owner=request.auth, **payload.model_dump()))


@router.patch("/projects/{project_id}", response=schemas.Project)
def change_project(
    request: SignedIn, project_id: UUID, payload: schemas.ProjectPatch
) -> schemas.Project:
    access.projects(request.auth).filter(id=project_id).update(
        **payload.model_dump(exclude_none=True)
    )
    erasure.of_instructions(request.auth)
    return _present(access.project(request.auth, project_id))


@router.delete("/projects/{project_id}", response={204: None})
def delete_project(request: SignedIn, project_id: UUID) -> None:
    """Its conversations are kept."""
    changes.delete_project(request.auth, project_id)


def _present(project: Project) -> schemas.Project:
    return schemas.Project.model_validate(project, from_attributes=True)
