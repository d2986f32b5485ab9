"""What the form of a sentence tells: whether it asks, looks back, or states something to keep.

The word lists are English grammar, not topics. In other languages only question marks, digits
and capitals speak, and recall does the rest.
"""

import re


def _words(alternatives: str, *, at_start: bool = False) -> re.Pattern[str]:
    opening = rf"^\W*(?:(?:{_PREAMBLE})\b\W*){{0,4}}" if at_start else r"\b"
    return re.compile(rf"{opening}(?:{alternatives})\b", re.IGNORECASE)


_PREAMBLE = "ok|okay|so|and|but|also|now|well|anyway|hey|hi|oh|please|just|quick(?:ly)?|btw|then"
_QUESTION = _words(
    "what|whats|which|who|whose|whom|why|how|(?:where|when)(?:'s| is| are| was| were| do| does| did"
    "| will| can| should| am)|(?:can|could|would|will|should|shall|do|does|did|is|are|was|were|am"
    "|have|has) (?:i|you|we|it|there|my|our|the|this|that)",
    at_start=True,
)
_REQUEST = _words(
    "tell|give|write|explain|describe|list|name|show|suggest|recommend|help|make|create|draft|find"
    "|compare|summari[sz]e|translate|define|say|share|talk|teach|remind|recall|repeat|plan|pick"
    "|calculate|convert|rewrite|fix|check|continue|go on|let's|i (?:want|need|would like) to know"
    "|i'd like to know|i (?:wonder|was wondering|forgot|forget|can't remember|don't remember)",
    at_start=True,
)
_TO_BE_KEPT = _words(
    "remember(?: that| this|[:,]?(?= \\w))|memori[sz]e|(?:keep|bear)(?:ing)? in mind|don't forget"
    "|do not forget|for the record|for (?:future |later |your )?reference|for later|fyi|heads.up"
    "|note(?: that| this| down|(?=:))|(?:make|take) a note|so you know|you should know"
    "|important(?=:)|from now on|going forward|call me|correction"
)
_RULE = _words("always|never|don't|do not|only|avoid|stop", at_start=True)
_OWN = _words("my|our|mine|ours")
_SELF = _words("i|we|me|us|im")
_ABOUT_SELF = _words(
    "i'm|i am|we're|we are|i've|i have|we have|(?:my|our) (?:[\\w'-]+ ){1,4}?(?:is|are|has|was)"
    "|(?:since|because|as|given|that) (?:i|we|my|our)|(?:i|we) (?:live|work|use|own|can't|cannot)"
)
_STATE = _words(
    "is|are|am|i'm|we're|was|were|ha(?:s|ve)|\\w+'s|will be|must|can't|cannot|needs?|uses?|owns?"
)
_LASTING = _words(
    "named?|called|born|lives?|living|moved|grew up|works?|working|stud(?:y|ies|ied)|speaks?"
    "|prefers?|favou?rite|allergic|always|never|every|decided|agreed|chose|due|deadline|keeps?"
    "|started|began|taken up|took up|learning|joined|bought|switched|married|diagnosed"
)
_PASSING = _words(
    "today|tonight|this (?:morning|afternoon|evening)|right now|at the moment|lately|just"
    "|wonder\\w*|guess|suppose|think(?:ing)?|feel(?:s|ing)?|maybe|might|thanks?|lol|haha|hmm+|wow"
    "|nice|cool|great|interesting|curious|sorry|you|ugh|oops|apparently|probably|kinda"
)
_NUMBER_WORD = _words(
    "two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\\w+teen(?:th)?|twenty|thirty|forty"
    "|fifty|sixty|seventy|eighty|ninety|hundred|thousand|million|third|fourth|fifth|sixth|seventh"
    "|eighth|ninth|tenth"
)
_FIGURE = re.compile(r"\d|\w[@_/]\w|[a-z]\.[a-z]{2}|[\"“`][^\"“”`]{2,40}[\"”`]")
_LATER_WORD = re.compile(r"(?<=[^.!?:\s] )[^\W\d_]{2,}")
_LOOKING_BACK = _words(
    "earlier|previously|remind|recall|remember|forgot(?:ten)?|again(?=\\?)"
    "|(?:go|going|back) (?:back )?to"
    " (?:the|that)|at the (?:start|beginning)|a while (?:ago|back)|(?:did|have|had) (?:i|we|you)"
    "|(?:i|we|you)(?:'ve| have| had)? (?:said|told|mentioned|gave|given|wrote|asked|suggested"
    "|recommended|discussed|talked|decided|agreed|listed|showed|explained|described|shared|pasted)"
)
_GENERAL = _words("why|how|what is an?|what are|tell|give|write|explain|describe|list|suggest")
_PARTICULAR = _words(
    "i|we|my|our|mine|ours|the|that|this|these|those|he|she|his|her|they|their|it|its|who|whose"
    "|where|when|which|here|there"
)
_SHORT = 100  # characters
_FACT_QUESTION = _words("what|which|who|whose|where|when|how (?:much|many|old|long)")
_CONTINUING = _words("he|she|it|its|they|his|her|their|that's|that is|this is", at_start=True)


def asks(sentence: str) -> bool:
    sentence = _plain(sentence)
    marked = sentence.rstrip("\"')! ").endswith(("?", "？", "؟"))
    return marked or bool(_QUESTION.match(sentence) or _REQUEST.match(sentence))


def looks_back(text: str) -> bool:
    """Whether it speaks of what was said before."""
    return bool(_LOOKING_BACK.search(_plain(text)))


def is_personal(text: str) -> bool:
    """Whether it concerns the person's own affairs, which the model cannot know unless told."""
    return bool(_OWN.search(text) or re.search(r"\b(?:i|we)\b", text, re.IGNORECASE))


def seeks_own_fact(text: str) -> bool:
    """Whether it is a short question that only the person's own words could answer."""
    return len(text) <= _SHORT and bool(_FACT_QUESTION.search(text)) and is_personal(text)


def is_general(text: str) -> bool:
    """Whether it points at nothing in particular, like "Why do cats purr?"."""
    return text.isascii() and bool(_GENERAL.search(text)) and not _PARTICULAR.search(text)


def continues(sentence: str) -> bool:
    """Whether it needs the sentence before it: "I have a dog. *He* is called Rex."""
    return bool(_CONTINUING.match(_plain(sentence))) and not asks(sentence)


def states(sentence: str) -> bool:
    """Whether it tells something, which a question can do in passing."""
    sentence = _plain(sentence)
    return not asks(sentence) or bool(
        _ABOUT_SELF.search(sentence) or (_TO_BE_KEPT.search(sentence) and _is_specific(sentence))
    )


def importance(sentence: str) -> float:
    """How likely a statement is to matter later. Small talk scores below 2."""
    sentence = _plain(sentence)
    figure = _FIGURE.search(sentence)
    return (
        3.0 * bool(_TO_BE_KEPT.search(sentence) or _RULE.match(sentence))
        + (1.5 if _OWN.search(sentence) else 0.75 * bool(_SELF.search(sentence)))
        + (1.75 if figure else 1.0 * bool(_NUMBER_WORD.search(sentence)))
        + 1.75 * _has_name(sentence)
        + 0.5 * bool(_STATE.search(sentence))
        + 1.5 * bool(_LASTING.search(sentence))
        - 0.5 * min(len(_PASSING.findall(sentence)), 3)
        - 1.0 * asks(sentence)
    )


def _is_specific(sentence: str) -> bool:
    return bool(_FIGURE.search(sentence)) or _has_name(sentence)


def _has_name(sentence: str) -> bool:
    return any(word[0].isupper() for word in _LATER_WORD.findall(sentence))


def _plain(text: str) -> str:
    return text.replace("’", "'")
