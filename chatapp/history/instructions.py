"""What the system message says."""

from chatapp.accounts.models import User
from chatapp.conversations.models import Conversation
from chatapp.policies.models import Policy


def instructions_for(user: User, conversation: Conversation | None) -> str:
    project = conversation.project if conversation else None
    parts = (user.instructions.strip(), project.instructions.strip() if project else "")
    return "\n\n".join(part for part in parts if part)


def system_text(policy: Policy, instructions: str) -> str:
    """The operator's words come first, so that everyone can share their cache."""
    return "\n\n".join(filter(None, (policy.system_prompt, instructions)))
