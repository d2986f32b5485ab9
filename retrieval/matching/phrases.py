"""The many ways to frame one question, each rewritten to a single form."""

import re

_SOMEONE = r"(?:i|you|we|one|someone|people)"
_WHAT_IS = r"(?:what|which) (?:is|are|would be)"
_A_GOOD = r"(?:the |a |some )(?:best |good |right |proper |correct )?"
_START = r"(?:^|(?<=[.?!,:] ))"

# In order: later rules see what earlier ones wrote.
_RULES = [
    (r"\b(?:can't|cannot|cant)\b", "can not"),
    (r"\bwon't\b", "will not"),
    (r"\b(do|does|did|is|are|was|were|has|have|had|should|could|would|must)n'?t\b", r"\1 not"),
    (r"\b(what|who|where|when|how|why|it|that|there|here)'s\b|\b(what)s\b", r"\1\2 is"),
    (r"\bi'm\b", "i am"),
    (r"'re\b", " are"),
    (r"'ve\b", " have"),
    (r"'ll\b", " will"),
    (r"'d\b", " would"),
    # Courtesies
    (r"^(?:(?:hi|hello|hey|ok|okay|so|yes|quick question)[,!.:] )+(?=\w)", ""),
    (r"^no, (?=.*\b(?:not|no)\b)", ""),
    (r"(?<=[.?!,]) (?:thanks|thank you)(?: in advance)?[.!]*$", ""),
    (r"\b(?:please|kindly),? |,? please\b", ""),
    (rf"{_START}(?:can|could|would|will) (?:you|someone|anyone) (?=\w)", ""),
    (rf"{_START}i (?:would like|want|need) to (?:know|understand|find out)\b", "explain"),
    (rf"{_START}(?:i wonder|i was wondering|i am wondering|do you know)\b", "explain"),
    (rf"{_START}(?:tell|show|give|teach|remind|explain to) me\b(?: about)?", "explain"),
    (rf"{_START}(?:explain|describe) (?:if|whether)\b", "is"),
    (rf"{_START}(?:explain|describe)\b", "what"),
    (r"\bwhat (?=(?:what|which|who|why|how|when|where)\b)", ""),
    (rf"{_START}help me(?: to)?\b", "how"),
    # How
    (
        rf"\b(?:{_WHAT_IS} |what )?{_A_GOOD}(?:ways?|steps|procedure|process) (?:to|for)\b",
        "how",
    ),
    (rf"\bhow (?:do|does|can|could|should|would|might) {_SOMEONE}(?: go about)?\b", "how"),
    (rf"\bhow (?:to|{_SOMEONE} (?:can|should))\b", "how"),
    (r"\bis there how\b", "how"),
    (r"\bis it possible (?:for me )?to\b", "can"),
    (r"\bit is possible to\b", "can"),
    (r"\bis it necessary to\b", "do must"),
    (r"\b(?:have|has|needs?|required|obliged) to\b", "must"),
    (rf"\b(what|where|when|why) (do|does|can) {_SOMEONE}\b", r"\1 \2"),
    # Why, when, where, how much
    (rf"\b{_WHAT_IS} the (?:reasons?|causes?)(?: why| that| for| of| behind)?\b", "why"),
    (r"\b(?:how come|for what reason|what causes)\b", "why"),
    (r"\b(?:in |on )?(?:what|which) (?:year|date)\b", "when"),
    (r"\b(where\b.*) (?:located|situated)\b", r"\1"),
    (rf"\b{_WHAT_IS} the location of\b", "where is"),
    (rf"\b{_WHAT_IS} the number of\b", "how many"),
    (rf"\b{_WHAT_IS} the (?:price|cost) of\b", "how much cost"),
    (rf"\b{_WHAT_IS} the height of\b|\bhow high\b", "how tall"),
    (rf"\b{_WHAT_IS} the distance\b|\bhow far away\b", "how far"),
    (rf"\b{_WHAT_IS} the (?:size) of\b", "how big"),
    (rf"\b{_WHAT_IS} the (?:speed) of\b", "how fast"),
    (rf"\b{_WHAT_IS} the (?:depth) of\b", "how deep"),
    (rf"\b{_WHAT_IS} the (?:age) of\b", "how old"),
    (r"\bhow many people live in\b", "what population of"),
    (r"\bwho (?:is|was) the (?:author|writer) of\b", "who wrote"),
    (r"\bwho (?:is|was) the (invent|paint|found|direct|creat|compos)[eo]r of\b", r"who \1ed"),
    (r"\bhow (?:do|does|is|are) (.{1,80}?) (?:differ|different) from\b", r"difference \1 and"),
    (r"\bhow (?:do|are) (.{1,80}?) (?:differ|different)\b", r"difference \1"),
    (r"\bdifferences? between\b", "difference"),
    (r"\bwhat is meant by\b|^define\b", "what meaning"),
    (r"\bmany (?:letters|characters)\b", "many spelling"),
    (r"\bmultiplied by\b", "times"),
    (r"\bmake sure\b", "ensure"),
    (r"\bversion (?=\d)", "v"),
    (r"\b(what (?:do|does|did) .{1,80}) do\b(?=[?.!]|$)", r"\1 purpose"),
    (r"\bcapital city\b", "capital"),
    (r"\b(?:what|which) city is the capital\b", "what is the capital"),
    (r"\bwhat is (.{1,40}) short for\b", r"what does \1 stand for"),
    (r"\b(why do(?:es)? .{1,80}) (?:happen|occur)(?=[?.!]|$)", r"\1"),
    # "What is Paris the capital of" asks the reverse of "what is the capital of Paris".
    (r"\bwh(?:o|at) (is|was) (.{1,80}) (?:the|an?) (\w+) of(?=[?.!]|$)", r"whose \3 \1 \2"),
    # Several words for one
    (r"\b(?:in order to|so as to)\b", "to"),
    (r"\b(?:(?:is|are) able to|(?:is|are) capable of|the (?:ability|capability) to)\b", "can"),
    (r"\b(?:with the (?:help|aid|use) of|by means of|through the use of|by using)\b", "using"),
    (r"\bby (?=\w{2,}ing\b)", "with "),
    (r"\b(?:makes?|making) use of\b|\btakes? advantage of\b", "use"),
    (r"\b(?:serves|serve|acts|functions) as\b", "is"),
    (r"\b(?:as well as|along with|in addition to)\b", "and"),
    (r"\b(?:such as|for example|for instance)\b", "like"),
    (r"\ba (?:variety|range|number) of\b", "various"),
    (r"\b(?:due to|owing to|because of)\b", "because"),
    (r"\bprior to\b", "before"),
    (r"\bwhether or not\b", "whether"),
    (r"\bget(?:ting)? rid of\b", "remove"),
    (r"\b(?:find out|figure out|work out(?= (?:the|how|what|if)))\b", "find"),
    (r"\bset(?:ting)? up\b", "setup"),
    (r"\b(?:turn|switch) on\b", "enable"),
    (r"\b(?:turn|switch) off\b", "disable"),
    (r"\b(?:log|sign) ?in(?:to)?\b", "login"),
    (r"\b(?:log|sign) ?out\b", "logout"),
    (r"\b(?:get|become) better at\b", "improve"),
    (r"\b(?:consists? of|(?:is|are) (?:composed|made up|comprised) of)\b", "contains"),
    (r"\bdata set(s?)\b", r"dataset\1"),
    (r"\be-mail", "email"),
    (r"\b(?:each|every|per) day\b|(?<=\w\w\w) a day\b", " daily"),
    (r"\bper ?cent\b", "%"),
]
_COMPILED = [(re.compile(pattern, re.IGNORECASE), form) for pattern, form in _RULES]


def standardise(text: str) -> str:
    for pattern, form in _COMPILED:
        text = pattern.sub(form, text)
    return text
