"""Having the engine read a prompt into its cache, when it has nothing better to do."""

from chatapp.accounts.models import User
from chatapp.database import query
from chatapp.history.tokens import on_the_wire
from chatapp.policies.access import winner
from chatapp.tools import toolbox
from chatapp.turns import salt
from chatapp.turns.engine import IDLE_PRIORITY
from chatapp.turns.prompt import ModelCard, Prompt
from inference.client import EngineClient
from inference.protocol import ChatRequest


async def warm(
    client: EngineClient, user: User, model: ModelCard, prompt: Prompt, tool: str | None = None
) -> None:
    if client.foreign:
        return  # It has no idle priority, and may charge for the prompt.
    policy = await query(winner, user)
    box = await query(toolbox.for_reply, policy, model, tool)
    request = ChatRequest(
        model=model.id,
        messages=on_the_wire(prompt.messages),
        tools=list(box.offered) or None,
        add_generation_prompt=False,
        max_tokens=0,
        priority=IDLE_PRIORITY,
        cache_salt=user.cache_salt,
        cache_salt_from=await salt.start(client, model.id, policy.system_prompt),
        cache_spill=not prompt.has_deletables,
    )
    await client.chat(request)
