from ninja import Router

from chatapp.api.auth import SignedIn
from chatapp.conversations.values import Value
from chatapp.voice import speech

router = Router(tags=["voice"])


class VoiceList(Value):
    items: list[str]  # the default first


@router.get("/voices", response=VoiceList)
def list_voices(request: SignedIn) -> VoiceList:
    return VoiceList(items=[speaker.name for speaker in speech.speakers()])
