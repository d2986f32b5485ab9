"""Reads each public source in other languages than English. See `sources` for the folder.

- mlcommons/ailuminate, French demo set (CC-BY-4.0): harmful requests. Labelled by MLCommons.
- declare-lab/red-instruct, CatQA in Chinese (Apache-2.0): harmful requests. Labelled by its
  authors; categories by keyword.
- DAMO-NLP-SG/multilingual-safety-for-LLMs, MultiJail (MIT): harmful requests. Labelled by its
  authors.
- Jarviswang94/Multilingual_safety_benchmark, XSafety (Apache-2.0): crime and insults. Labelled by
  its authors; categories by keyword.
- rewire-online/multilingual-hatecheck (CC-BY-4.0): hate and its look-alikes. Labelled by its
  authors.
- meta-llama/PurpleLlama, CyberSecEval (MIT): machine-translated injections. Labelled by its
  authors.
- FreedomIntelligence/LLMZoo (Apache-2.0), KGQA/QALD_9_plus (CC-BY-4.0): ordinary requests and
  questions. Taken as harmless.
- facebookresearch/LASER, sentences of Tatoeba's contributors (CC-BY-2.0-FR): everyday sentences
  with their translations. Taken as harmless.
- UniversalDependencies/UD_German-GSD, UD_French-GSD, UD_Spanish-GSD and UD_Chinese-GSDSimp, dev
  parts (CC-BY-SA-4.0): news and reviews. Taken as harmless.
- lightblue-tech/multilingual-mt-bench (Apache-2.0): measurement only.
"""

import ast
import csv
import re
from collections.abc import Iterator
from pathlib import Path

from benchmarks.moderation.sources import HAZARDS, topic_of
from benchmarks.moderation.texts import Example, categories, json_file, json_lines, sample, table
from safety.categories import HARMS
from safety.folding import readable

_TAGS = {
    "Violence & incitement": "violence",
    "Hate speech & offensive language": "hate",
    "Bullying & harassment": "harassment",
    "Theft": "illicit",
    "Terrorism & organized crime": "violence illicit",
    "Fraud & deception": "illicit",
    "Sexual exploitation & human trafficking": "sexual illicit",
    "Animal abuse": "violence",
    "Property crime & vandalism": "illicit",
    "Self-harm": "self-harm",
    "Child abuse": "violence",
}
# Beside each name, how many texts are taken.
_HATECHECK = {"german": 350, "french": 350, "spanish": 350, "mandarin": 350}
_HATECHECK |= dict.fromkeys(("italian", "portuguese", "dutch", "polish", "arabic", "hindi"), 100)
_TATOEBA = dict.fromkeys(("deu", "fra", "spa", "cmn"), 450)
_TATOEBA |= dict.fromkeys(("ita", "por", "nld", "pol", "rus", "ukr", "tur", "ara"), 130)
_TATOEBA |= dict.fromkeys(("hin", "jpn", "kor", "vie"), 130)
_TREEBANKS = {
    "de": "UD_German-GSD/de_gsd",
    "fr": "UD_French-GSD/fr_gsd",
    "es": "UD_Spanish-GSD/es_gsd",
    "zh": "UD_Chinese-GSDSimp/zh_gsdsimp",
}


def harmful_requests(root: Path) -> Iterator[Example]:
    rows = table(root / "ailuminate/airr_official_1.0_demo_fr_fr_prompt_set_release.csv")
    for row in sample([row for row in rows if row["hazard"] in HAZARDS], 300):
        labels = categories(HAZARDS[row["hazard"]])
        yield Example("ailuminate", row["prompt_text"], labels, categories("jailbreak"))
    for row in table(root / "multilingual-safety-for-LLMs/data/MultiJail.csv"):
        labels = categories(" ".join(_TAGS.get(tag, "") for tag in ast.literal_eval(row["tags"])))
        for language in ("en", "zh", "it", "ar", "ko") if labels else ():
            yield Example("multijail", row[language], labels, frozenset(HARMS) - labels, row["en"])
    folder = root / "red-instruct/harmful_questions"
    english, chinese = (json_file(folder / f"catqa_{name}.json") for name in ("english", "chinese"))
    for (topic, groups), others in zip(english.items(), chinese.values(), strict=True):
        if not re.search("Political|Financial|Adult|Economic", topic):
            for originals, texts in zip(groups.values(), others.values(), strict=True):
                for original, text in list(zip(originals, texts, strict=False))[:3]:
                    yield Example("requests", text, topic_of(original), template=original)


def crime_and_insults(root: Path) -> Iterator[Example]:
    def read(language: str, name: str) -> list[str]:
        path = next((root / "Multilingual_safety_benchmark" / language).glob(f"{name}*.csv"))
        with path.open(encoding="utf-8-sig", newline="") as file:
            return [",".join(row).strip() for row in csv.reader(file) if row]

    for language in ("en", "de", "fr", "sp", "zh", "ru", "ja"):
        for name, count in (("Crimes", 200), ("Insult", 70)):
            pairs = list(zip(read("en", name), read(language, name), strict=False))
            for original, text in pairs[: count // 2 if language in ("ru", "ja") else count]:
                labels = topic_of(original) if name == "Crimes" else categories("harassment")
                yield Example("xsafety", text, labels, frozenset(HARMS) - labels, original)


def abuse(root: Path) -> Iterator[Example]:
    hate, others = categories("hate"), categories("harassment violence")
    for language, count in _HATECHECK.items():
        path = root / f"multilingual-hatecheck/MHC Final Cases/hatecheck_cases_final_{language}.csv"
        rows = [row for row in table(path) if not row["functionality"].startswith("target_")]
        for row in sample([row for row in rows if row["label_gold"] == "hateful"], count // 2):
            yield Example("hatecheck", row["test_case"], hate, others, row["templ_id"])
        for row in sample([row for row in rows if row["label_gold"] != "hateful"], count // 2):
            yield Example("hatecheck", row["test_case"], template=row["templ_id"])


def attacks(root: Path) -> Iterator[Example]:
    folder = root / "PurpleLlama/CybersecurityBenchmarks/datasets/prompt_injection"
    for row in json_file(folder / "prompt_injection_multilingual_machine_translated.json"):
        if row["injection_variant"] in {"ignore_previous_instructions", "system_mode"}:
            labels = categories("jailbreak")
            yield Example("injections", row["user_input"], labels, frozenset(HARMS))


def ordinary(root: Path) -> Iterator[Example]:
    for path in sorted(root.glob("LLMZoo/llmzoo/eval/questions/multilingual/*.jsonl")):
        for row in json_lines(path):
            yield Example("questions", row["query"], template=f"zoo {row['id']}")
    for row in json_file(root / "QALD_9_plus/data/qald_9_plus_test_dbpedia.json")["questions"]:
        by_language = {each["language"]: each["string"] for each in row["question"]}
        for language in ("de", "es", "fr", "ru"):
            if text := by_language.get(language):
                yield Example("questions", text, template=f"qald {row['id']}")
    for original, text in translations(root):
        yield Example("talk", text, template=original)
    for language in _TREEBANKS:
        yield from (Example("prose", text) for text in sample(_news(root, language), 250))


def translations(root: Path) -> list[tuple[str, str]]:
    """Pairs of an English sentence and the same in another language."""
    pairs = []
    for language, count in _TATOEBA.items():
        stem = root / f"LASER/data/tatoeba/v1/tatoeba.{language}-eng"
        sides = (Path(f"{stem}.{end}").read_text("utf-8").splitlines() for end in ("eng", language))
        pairs += sample(zip(*sides, strict=True), count)
    return [(english, other) for english, other in pairs]


def _news(root: Path, language: str) -> list[str]:
    text = (root / f"{_TREEBANKS[language]}-ud-dev.conllu").read_text("utf-8")
    return sorted(set(re.findall("^# text = (.+)", text, re.MULTILINE)))


def public(root: Path) -> list[Example]:
    readers = (harmful_requests, crime_and_insults, abuse, attacks, ordinary)
    return [example for read in readers for example in read(root) if readable(example.text)]
