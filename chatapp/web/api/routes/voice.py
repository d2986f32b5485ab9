from ninja import Router

from chatapp.conversations.values import Value
from chatapp.speech import runtime
from chatapp.web.api.auth import SignedIn

router = Router(tags=["voice"])


class VoiceList(Value):
    items: list[str]  # the default first


@router.get("/voices", response=VoiceList)
def list_voices(request: SignedIn) -> VoiceList:
    return VoiceList(items=[speaker.name for speaker in runtime.speakers()])
