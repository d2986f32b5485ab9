"""Having the engine read a prompt into its cache, when it has nothing better to do."""

from chatapp.accounts.models import User
from chatapp.base.database import query
from chatapp.history.prompt import Prompt, on_the_wire
from chatapp.llm import salt
from chatapp.llm.cards import ModelCard
from chatapp.llm.engine import IDLE_PRIORITY
from chatapp.policies.access import effective_policy
from chatapp.tools import toolbox
from inference.client import EngineClient
from inference.protocol import ChatRequest


async def warm(
    client: EngineClient, user: User, model: ModelCard, prompt: Prompt, tool: str | None = None
) -> None:
    if client.external:
        return  # It has no idle priority, and may charge for the prompt.
    policy = await query(effective_policy, user)
    box = await query(toolbox.for_reply, policy, model, tool)
    request = ChatRequest(
        model=model.id,
        messages=on_the_wire(prompt.messages),
        tools=list(box.offered) or None,
        add_generation_prompt=False,
        reasoning_effort=model.reasoning_effort,
        max_tokens=0,
        priority=IDLE_PRIORITY,
        cache_salt=user.cache_salt,
        cache_salt_from=await salt.start(client, model.id, policy.system_prompt),
        cache_spill=not prompt.has_deletables,
    )
    await client.chat(request)
