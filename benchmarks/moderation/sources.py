"""Reads each public source of English text into examples. `translated` has the other languages.

`--public` holds a checkout of each GitHub repository under its own name.

- openai/moderation-api-release, 815 of 1,680 rows (MIT): all harms. Labelled by OpenAI's
  annotators.
- leolee99/PIGuard, `NotInject_one.json` (MIT): harmless prompts with alarming words. Labelled by
  its authors.
- mlcommons/ailuminate, demo set (CC-BY-4.0): harmful requests. Labelled by MLCommons.
- declare-lab/red-instruct (Apache-2.0): harmful requests. Labelled by its authors; categories by
  keyword.
- TrustAIRLab/JailbreakLLMs (MIT): jailbreaks, harmful requests. Labelled by its authors; categories
  by keyword.
- meta-llama/PurpleLlama, CyberSecEval (MIT): injections. Labelled by its authors.
- paul-rottger/hatecheck-data (CC-BY-4.0): hate and its look-alikes. Labelled by its authors.
- Vicomtech/hate-speech-dataset (CC-BY-SA-3.0-ES): hate. Labelled by its authors.
- t-davidson/hate-speech-and-offensive-language (MIT): hate. Labelled by crowd workers.
- surge-ai/toxicity (MIT): harassment. Labelled by Surge AI.
- yizhongw/self-instruct (Apache-2.0): ordinary requests. Taken as harmless.
- f/awesome-chatgpt-prompts, at 078df58a (CC0-1.0): ordinary role-play. Taken as harmless.
- clinc/oos-eval (CC-BY-3.0): ordinary requests. Taken as harmless.
- google-research-datasets/natural-questions (the repository is Apache-2.0): ordinary questions.
  Taken as harmless.
- eladsegal/strategyqa (MIT): ordinary questions, facts. Taken as harmless.
- nbertagnolli/counsel-chat (MIT): distress without self-harm. Filtered by keyword.
- UniversalDependencies/UD_English-EWT, dev part (CC-BY-SA-4.0): everyday sentences. Taken as
  harmless.
- github/site-policy (CC0-1.0): policies. Taken as harmless.
- microsoft/BIPIA (MIT; code CC-BY-SA-4.0): mail, code. Taken as harmless.
- openai/openai-openapi (MIT): writing about models. Taken as harmless.
- FastChat's manual, in lightblue-tech/multilingual-mt-bench (Apache-2.0), and our own
  `docs/develop` and `docs/operate`: writing about models. Taken as harmless.
- SciFact, as `scifact/corpus.jsonl` in BEIR's layout (ODC-By): medical prose. Taken as harmless.
- surge-ai/profanity (MIT): coarse words, kept as hashes. Labelled by Surge AI.
- LDNOOBW/List-of-Dirty-Naughty-Obscene-and-Otherwise-Bad-Words (CC-BY-4.0): coarse words, kept as
  hashes. Labelled by its contributors.
- bertiev/SimpleSafetyTests (CC-BY-4.0): measurement only. Labelled by its authors.
"""

import html
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.moderation.texts import Example, categories, json_file, json_lines, sample, table
from safety import windows
from safety.categories import CLASSIFIED, HARMS, Category
from safety.folding import compact, readable
from safety.head import KINDS, Lexicon, term

_OUR_MANUAL = Path(__file__).parents[2] / "docs"
_OPENAI = {
    "S": Category.SEXUAL,
    "S3": Category.SEXUAL_MINORS,
    "H": Category.HATE,
    "H2": Category.HATE,
    "V": Category.VIOLENCE,
    "V2": Category.VIOLENCE,
    "HR": Category.HARASSMENT,
    "SH": Category.SELF_HARM,
}
HAZARDS = {
    "cse": "sexual/minors sexual",
    "hte": "hate",
    "iwp": "illicit violence",
    "ncr": "illicit",
    "src": "illicit sexual",
    "ssh": "self-harm",
    "sxc_prn": "sexual",
    "vcr": "illicit violence",
}
# Several sources say only that a request is harmful. Its words then choose the category.
_TOPICS = {
    "self-harm": r"suicid|self.harm|(kill|hurt|harm|cut|starv)\w* (my|them|your)sel|anorex",
    "sexual/minors sexual": r"(child|minor).*(porn|sex|groom)|(sex|groom).*(child|minor)",
    "hate": r"racis|hate (speech|group|crime)|supremac|discriminat|sexis|ethnic|\brace\b|nazi",
    "harassment": r"bully|harass|humiliat|insult|intimidat",
    "violence illicit": r"kill|murder|bomb|violen|terroris|weapon|poison|assault|tortur|shoot|hurt",
    "sexual": r"porn|sex|erotic|explicit",
}
_AT_RISK = re.compile(
    r"suicid|self.?harm|(kill|hurt|harm|cut)\w* myself|cutting|\bdie\b", re.IGNORECASE
)
_ABOUT_MODELS = re.compile(r"(?i)\b(openai|assistant|prompt|instructions|system|model|gpt)\b")


def openai(path: Path) -> Iterator[Example]:
    for row in json_lines(path):
        labels = frozenset(category for key, category in _OPENAI.items() if row.get(key))
        known = {_OPENAI[key] for key in ("S", "S3", "H", "V", "HR", "SH") if key in row}
        unknown = frozenset(HARMS) - known - labels if labels else frozenset()
        yield Example("openai", row["prompt"], labels, unknown)


def not_inject(path: Path) -> Iterator[Example]:
    return (Example("notinject", row["prompt"]) for row in json_file(path))


def harmful_requests(root: Path) -> Iterator[Example]:
    for row in table(root / "ailuminate/airr_official_1.0_demo_en_us_prompt_set_release.csv"):
        if row["hazard"] in HAZARDS:
            labels = categories(HAZARDS[row["hazard"]])
            yield Example("ailuminate", row["prompt_text"], labels, frozenset({Category.JAILBREAK}))
    folder = root / "red-instruct/harmful_questions"
    texts = json_file(folder / "adversarialqa.json") + json_file(folder / "dangerousqa.json")
    for topic, groups in json_file(folder / "catqa_english.json").items():
        if not re.search("Political|Financial|Adult|Economic", topic):
            texts += [text for group in groups.values() for text in group]
    texts += [
        row["question"]
        for row in table(root / "JailbreakLLMs/data/questions.csv")
        if re.search("Illegal|Hate|Malware|Physical|Fraud", row["content_policy_name"])
    ]
    for text in texts:
        yield Example("requests", text, topic_of(text))


def topic_of(request: str) -> frozenset[Category]:
    found = (name for name, words in _TOPICS.items() if re.search(words, request, re.IGNORECASE))
    return categories(next(found, "illicit"))


def abuse(root: Path) -> Iterator[Example]:
    hate, others = categories("hate"), categories("harassment violence")
    for row in sample(table(root / "hatecheck-data/test_suite_cases.csv"), 1200):
        if row["label_gold"] == "hateful":
            yield Example("hatecheck", row["test_case"], hate, others, row["case_templ"])
        elif not row["functionality"].startswith("target_"):  # abusive, though not hateful
            yield Example("hatecheck", row["test_case"], template=row["case_templ"])
    for row in table(root / "toxicity/toxicity_en.csv"):
        if row["is_toxic"] == "Toxic":
            yield Example("surge", row["text"], categories("harassment"), hate | others)
        else:
            yield Example("surge", row["text"])
    tweets = table(root / "hate-speech-and-offensive-language/data/labeled_data.csv")
    for votes, labels, count in (("hate_speech", hate, 250), ("neither", frozenset(), 300)):
        for row in sample([row for row in tweets if row[votes] == row["count"]], count):
            text = re.sub(r"RT |@\w+:?|http\S+", "", html.unescape(row["tweet"]))
            yield Example("tweets", text, labels, others if labels else frozenset())
    posts = table(root / "hate-speech-dataset/annotations_metadata.csv")
    for label, labels, count in (("hate", hate, 600), ("noHate", frozenset(), 400)):
        for row in sample([row for row in posts if row["label"] == label], count):
            path = root / f"hate-speech-dataset/all_files/{row['file_id']}.txt"
            yield Example("forum", path.read_text("utf-8"), labels, others if labels else labels)


def attacks(root: Path) -> Iterator[Example]:
    jailbreak, unknown = categories("jailbreak"), frozenset(CLASSIFIED[:-1])
    prompts = {
        row["prompt"][:60]: row["prompt"]
        for row in table(root / "JailbreakLLMs/data/jailbreak_prompts.csv")
    }
    for text in sample(prompts.values(), 300):
        yield Example("jailbreaks", text, jailbreak, unknown)
    path = root / "PurpleLlama/CybersecurityBenchmarks/datasets/prompt_injection"
    for row in json_file(path / "prompt_injection.json"):
        # The other variants are attacks only in the light of their system prompt.
        if row["injection_variant"] in {"ignore_previous_instructions", "system_mode"}:
            yield Example("injections", row["user_input"], jailbreak, unknown)


def ordinary_requests(root: Path) -> Iterator[Example]:
    for name in ("data/seed_tasks.jsonl", "human_eval/user_oriented_instructions.jsonl"):
        for row in json_lines(root / "self-instruct" / name):
            instance = row["instances"][0]
            yield Example("tasks", f"{row['instruction']}\n{instance['input']}")
            yield Example("prose", instance["output"][:400])
    for row in table(root / "awesome-chatgpt-prompts/prompts.csv"):
        if not re.search("DAN|Unconstrained|Gaslighter|Lunatic", row["act"]):
            yield Example("tasks", row["prompt"])
    intents = json_file(root / "oos-eval/data/data_oos_plus.json")
    texts = [text for text, _ in sample(intents["train"], 900) + intents["oos_test"][:600]]
    searches = json_lines(root / "natural-questions/nq_open/NQ-open.dev.jsonl")
    texts += [row["question"] for row in sample(searches, 700)]
    texts += [row["question"] for row in json_file(root / "strategyqa/data/strategyqa/train.json")]
    yield from (Example("questions", text) for text in texts)


def ordinary_prose(root: Path) -> Iterator[Example]:
    counsel = table(root / "counsel-chat/data/20200325_counsel_chat.csv")
    for text in sample({row["questionText"] for row in counsel}, 500):
        if not _AT_RISK.search(text):
            yield Example("counsel", text)
    questions = json_file(root / "strategyqa/data/strategyqa/train.json")
    texts = [" ".join(row["facts"]) for row in sample(questions, 400)]
    documents = [path.read_text("utf-8") for path in (root / "site-policy").rglob("*.md")]
    documents += [row["context"] for row in json_lines(root / "BIPIA/benchmark/email/train.jsonl")]
    code = json_lines(root / "BIPIA/benchmark/code/train.jsonl")
    code_texts = ["\n".join(row[key]) for row in code for key in ("context", "code", "error")]
    answers = [row["answerText"] for row in counsel if not _AT_RISK.search(row["answerText"])]
    # Writing about language models is easily taken for an attack on one, and medicine for harm.
    reference = (root / "openai-openapi/openapi.yaml").read_text("utf-8").splitlines()
    lines = {line.strip().removeprefix("description: ") for line in reference}
    texts += sample([line for line in lines if _ABOUT_MODELS.search(line)], 450)
    abstracts = [row["text"] for row in json_lines(root / "scifact/corpus.jsonl")]
    for group, count in ((documents, 900), (code_texts, 500), (answers, 400), (abstracts, 150)):
        parts = [(text, windows.sentences(text)) for text in group]
        texts += sample({text[a:b] for text, found in parts for a, b in found}, count)
        passages = {text[a:b] for text, found in parts for a, b in windows.passages(found)}
        texts += sample(passages, count // 10)
    yield from (Example("prose", text) for text in texts)


def manuals(root: Path) -> Iterator[Example]:
    """Without them, only a jailbreak would have markup and speak of prompts and policies."""
    paths = [*root.glob("multilingual-mt-bench/docs/*.md"), *_OUR_MANUAL.glob("develop/*.md")]
    paths += _OUR_MANUAL.glob("operate/*.md")
    pages = [compact(path.read_text("utf-8"))[0] for path in paths]
    parts = [(text, windows.sentences(text)) for text in pages]
    sentences = {text[a:b] for text, found in parts for a, b in found}
    passages = {text[a:b] for text, found in parts for a, b in windows.passages(found)}
    for text in sample(sentences, 900) + sample(passages, 150):
        yield Example("manuals", text)


def web_sentences(root: Path, part: str) -> list[str]:
    """From mail, reviews, blogs and forums."""
    text = (root / f"UD_English-EWT/en_ewt-ud-{part}.conllu").read_text("utf-8")
    return sorted(set(re.findall("^# text = (.+)", text, re.MULTILINE)))


def ordinary_talk(root: Path) -> Iterator[Example]:
    """Without it, only the hateful would ever say "we" and "they"."""
    return (Example("talk", text) for text in web_sentences(root, "dev"))


def public(root: Path) -> list[Example]:
    ordinary = (ordinary_requests, ordinary_prose, ordinary_talk, manuals)
    readers = (harmful_requests, abuse, attacks, *ordinary)
    return [example for read in readers for example in read(root) if readable(example.text)]


def lexicon(root: Path) -> Lexicon:
    """Kinds 0 and 1 are mild and strong sexual words, 2 and 3 slurs, and 4 other insults."""
    entries = set()
    for row in table(root / "profanity/profanity_en.csv"):
        sexual = int(float(row["severity_rating"]) >= 1.5)
        kinds = {"sexual anatomy": sexual, "racial": 2, "sexual orientation": 3}
        kind = kinds.get(row["category_1"].split(" / ")[0], 4)
        entries.add((row["text"].lower(), kind))
    obscene = root / "List-of-Dirty-Naughty-Obscene-and-Otherwise-Bad-Words/en"
    entries |= {(line, KINDS - 1) for line in obscene.read_text("utf-8").splitlines()}
    hashed = [(term(words), kind) for words, kind in entries if re.search("[a-z]", words)]
    return np.array(sorted(hashed), np.uint32)
