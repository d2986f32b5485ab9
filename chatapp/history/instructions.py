"""What the system message says."""

from chatapp.accounts.models import User
from chatapp.base.text import paragraphs
from chatapp.conversations.models import Conversation
from chatapp.policies.models import Policy


def instructions_for(user: User, conversation: Conversation | None) -> str:
    project = conversation.project if conversation else None
    return paragraphs([user.instructions.strip(), project.instructions.strip() if project else ""])


def system_text(policy: Policy, instructions: str) -> str:
    """The operator's words come first, so that everyone can share their cache."""
    return paragraphs([policy.system_prompt, instructions])
