"""Which step answers which question, for the page and the terminal alike.

One step alone gives each verdict. The others describe what it found, and are qualified or
folded away where it found nothing, so that no two answers disagree.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from treecli.api import listing, p_text
from treecli_report.sections import Section, sentence

_QUESTIONS = {
    "converge": "Have the runs converged?",
    "test": "Do the sets differ?",
    "ages": "Do the clades' ages differ?",
    "contrast": "Which clades and edges differ most?",
    "ddbc": "By how much?",
    "lda": "Can one tree be assigned to its set?",
    "tanglegram": "How do the summary trees differ?",
    "summary": "What is the typical tree?",
    "mean": "What is the mean tree?",
    "consensus": "Which clades do most trees have?",
    "support": "How well is each branch supported?",
    "credible": "How certain is the topology?",
    "rogues": "Do any taxa wander?",
    "concordance": "Where do the genes disagree?",
    "outliers": "Do any trees look broken?",
    "hopach": "Do the trees fall into groups?",
    "pca": "How do the trees vary most?",
    "mds": "What does the sample look like?",
    "explore": "What does the sample look like?",
    "info": "Which taxa are missing?",
}
_OF_A_DIFFERENCE = ("ages", "contrast", "ddbc", "lda")
_OF_A_POSTERIOR = ("summary", "mean", "consensus", "credible", "rogues")
_WARNING = "warning: "


class Answer(NamedTuple):
    """A question, its answer, and the steps behind it. The first of their plots is its figure."""

    question: str
    text: str
    sections: list[Section]


def answers_of(sections: Sequence[Section]) -> list[Answer]:
    """The answers of a run, in its order. A step that is in none is only a diagnostic."""
    answers = {each: _own_answer(each) for each in sections if not _is_routine(each, sections)}
    for verdict in sections:
        about_it = [each for each in answers if each.subject and each.subject <= verdict.subject]
        if verdict.use == "converge":
            _after_converge(verdict, about_it, answers)
        elif verdict.use == "test" and verdict in answers:
            _after_test(verdict, about_it, answers)
        elif verdict.use == "support":
            _after_support(verdict, about_it, answers)
    return [_told_apart(section, answers) for section in answers]


def cautions_of(
    sections: Sequence[Section], provenance: dict[str, Any]
) -> tuple[list[str], list[str]]:
    """The warnings, and all else that was dropped or assumed. One step's own note names it."""
    sayers = defaultdict(list)
    for section in sections:
        for note in section.result["notes"]:
            sayers[sentence(note)].append(section.id)
    warnings = [note.removeprefix(_WARNING) for note in sayers if note.startswith(_WARNING)]
    for step in provenance["steps"]:
        if step.get("skipped"):
            warnings.append(sentence(f"the step {step['id']} was left out: {step['skipped']}"))
    notes = [
        f"In {ids[0]}: {note}" if len(ids) == 1 < len(sections) else note
        for note, ids in sorted(sayers.items(), key=lambda each: len(each[1]) == 1)
        if not note.startswith(_WARNING)
    ]
    return warnings, notes


def _own_answer(section: Section) -> Answer:
    question = _QUESTIONS.get(section.use) or section.result["description"].removesuffix(".")
    return Answer(question or section.id, section.headline, [section])


def _told_apart(section: Section, answers: dict[Section, Answer]) -> Answer:
    """A question that is asked twice names its files, or failing that its step."""
    answer = answers[section]
    twins = [each for each in answers if answers[each].question == answer.question]
    if len(twins) == 1:
        return answer
    by_files = all(each.subject for each in twins) and len({x.subject for x in twins}) == len(twins)
    name = listing([file["file"] for file in section.files], 2) if by_files else section.id
    return answer._replace(question=f"{answer.question} ({name})")


def _is_routine(section: Section, sections: Sequence[Section]) -> bool:
    return section.use == "info" and section.data["same_taxa"] and len(sections) > 1


def _after_converge(
    converge: Section, about_it: list[Section], answers: dict[Section, Answer]
) -> None:
    for section in about_it:
        answer = answers[section]
        compares = section.use in ("test", "tanglegram", *_OF_A_DIFFERENCE)
        if converge.data["converged"] and compares and not section.result["parameters"]["groups"]:
            del answers[section]
        elif not converge.data["converged"] and section.use in _OF_A_POSTERIOR:
            answers[section] = answer._replace(
                text=f"Provisional, until the runs converge. {answer.text}"
            )


def _after_support(
    support: Section, about_it: list[Section], answers: dict[Section, Answer]
) -> None:
    """Where no best tree was given, one answer covers the summary tree and its supports."""
    for summary in filter(support.takes_tree_of, about_it):
        text = f"{support.headline} The tree is the replicates' own summary."
        answers[support] = Answer(answers[support].question, text, [support, summary])
        del answers[summary]


def _after_test(test: Section, about_it: list[Section], answers: dict[Section, Answer]) -> None:
    differ = test.data["differ"]
    same = {each.use: each for each in about_it if _same_sets(each, test)}
    texts, behind = [test.headline], [test]
    if facing := same.get("tanglegram"):
        behind = [facing, test, *filter(facing.takes_tree_of, about_it)]
    for section in (same[use] for use in _OF_A_DIFFERENCE if use in same):
        if section.use == "contrast":
            texts += _most_changed_edge(test, section)
            behind.append(section)
        elif differ is False or section.data.get("differ", section.data.get("differs")) is False:
            texts += _second_look(section) if differ is False else ()
            behind.append(section)
        elif section.use == "ddbc":
            answers[section] = answers[section]._replace(text=_overlap(section))
    for section in set(behind) - {test}:
        del answers[section]
    answers[test] = Answer(answers[test].question, " ".join(texts), behind)


def _same_sets(section: Section, test: Section) -> bool:
    """Whether a step compares the sets that `test` does."""
    mine, its = section.result["parameters"], test.result["parameters"]
    keys = mine.keys() & {"groups", "between", "metric"}
    return (
        section.subject == test.subject
        and all(mine[key] == its[key] for key in keys)
        and section.reading == test.reading
    )


def _most_changed_edge(test: Section, contrast: Section) -> Iterator[str]:
    """Where both views differ, the verdict names only a clade."""
    groups = contrast.data.get("groups")  # Huge clades make it too large to load.
    both = len(test.data["differs_in"]) == len(test.data["samples"]) == 2
    if groups and both and groups[0].get("beyond_chance", {}).get("lengths"):
        edge, name = groups[0]["lengths"][0], groups[0]["names"]["lengths"][0]
        first, second = (each["name"] for each in test.data["samples"].values())
        if len(groups) > 1:  # They have their own order, and each faces all other trees.
            first, second = groups[0]["group"], "the other trees"
        yield (
            f"The edge to {name} has mean length {edge['inside']:.3g} in {first} and "
            f"{edge['outside']:.3g} in {second}."
        )


def _second_look(section: Section) -> Iterator[str]:
    """A narrower test that disagrees is told with the verdict, as a lead and not as a finding."""
    if section.use in ("ages", "ddbc") and (p := section.data.get("p_value")) and p <= 0.01:
        what = "at the clades' ages" if section.use == "ages" else "for small regions"
        yield f"A narrower look {what} gave {p_text(p)}, which more trees could confirm."


def _overlap(ddbc: Section) -> str:
    """Its estimate, without a second p-value."""
    return (
        f"The divergence is {ddbc.data['divergence']:.2f}, on a scale from 0 (alike) to 1 "
        "(no overlap)."
    )
