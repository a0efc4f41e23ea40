"""What sets a group of trees apart from the others, and whether chance explains it."""

from typing import Any, NamedTuple

import numpy as np

from treecli.api import (
    NO_GROUP,
    Context,
    InputError,
    Labels,
    Order,
    Reading,
    Result,
    Table,
    TreeSet,
    clade_names,
    counted,
    order_of,
    percent,
)
from treecli_splits.differences import Difference, by_quartets, by_splits

_LEVEL = 0.05


class _Group(NamedTuple):
    """A set to contrast, and how sentences call it and the rest."""

    name: Any
    title: str
    inside: str
    outside: str


def contrast_sets(context: Context, sets: dict[str, TreeSet], top: int, chance: bool) -> Result:
    """The first of two sets, as one group, against the second."""
    name, other = sets
    group = _Group(name, f"{name} against {other}", name, other)
    return _contrast(context, list(sets.values()), [group], top, chance)


def contrast_groups(
    context: Context, trees: TreeSet, groups: Labels, top: int, chance: bool
) -> Result:
    """For each group, its `top` splits by frequency and edges by length, against the rest."""
    names, codes = np.unique(groups.of(trees), return_inverse=True)
    if len(names) < 2:
        raise InputError("all trees are in one group, so there is nothing to contrast it with")
    sets = [(name, trees[codes == code]) for code, name in enumerate(names.tolist())]
    sets.sort(key=lambda each: str(each[0]) == NO_GROUP)
    named = [
        _Group(name, f"Group {name} ({counted(len(own), 'tree')})", "its trees", "the others")
        for name, own in sets
        if str(name) != NO_GROUP
    ]
    return _contrast(context, [own for _, own in sets], named, top, chance)


def _contrast(
    context: Context, sets: list[TreeSet], groups: list[_Group], top: int, chance: bool
) -> Result:
    """Each of the first sets, which are the `groups`, against all the others."""
    if chance and any(trees.weighted for trees in sets):
        context.note("weights do not say how many trees were sampled, so chance is not judged")
        chance = False
    readings = Order.together([order_of(context, trees) for trees in sets]) if chance else {}
    if any((trees.present != sets[0].present[0]).any() for trees in sets):
        context.note("the trees differ in taxa, so clades are contrasted by quartets")
        found, compared = by_quartets(context, sets, len(groups)), "split"
    else:
        found = by_splits(_comparable(context, sets), len(groups), list(readings.values()), top)
        measured = sum(not np.isnan(trees.pendant).all() for trees in sets) > 1
        compared = "split or length" if measured else "split"
    if not chance:
        found = [[each._replace(p_values=()) for each in own] for own in found]
    found = [_first(own, top) for own in found]
    clades = list(dict.fromkeys(each.taxa for own in found for each in own))
    names = dict(zip(clades, clade_names(clades), strict=True))

    entries, told = [], []
    nothing = f"no single {compared} {'differs beyond chance' if chance else 'stands out'}"
    for index, (group, own) in enumerate(zip(groups, found, strict=True)):
        entries.append({"group": group.name, "trees": len(sets[index]), **_entry(own, names)})
        worth = _scarce_worth(readings.get("chain", []), index)
        verdicts = _verdicts(group, own, names, worth, nothing)
        rank = _rank(own), verdicts == [nothing]
        told += [(rank, f"{group.title}: {verdict}.") for verdict in verdicts]
    findings = [sentence for _, sentence in sorted(told, key=lambda each: each[0])]
    return Result({"groups": entries}, {"contrast": _table(groups, found)}, findings)


def _comparable(context: Context, sets: list[TreeSet]) -> list[TreeSet]:
    """The sets on just the taxa that they have, without roots that were only guessed."""
    if any(trees.root_is_guessed for trees in sets):
        context.note("only their shape suggests roots, so the trees are judged unrooted")
        sets = [trees.unrooted() for trees in sets]
    taxa = np.array(sets[0].taxa, object)[sets[0].present[0]].tolist()
    return [trees if trees.complete else trees.restricted(taxa) for trees in sets]


def _scarce_worth(chains: list[Reading], index: int) -> float | None:
    """The least effective size of a group and its one rival, if that is too low to show much."""
    sides = chains if len(chains) == 2 else chains[index : index + 1]
    return min((each.effective_size for each in sides if each.is_scarce), default=None)


def _is_clear(difference: Difference, reading: int = 0) -> bool:
    """Whether chance does not explain it; or was not asked to."""
    return not difference.p_values or difference.p_values[reading] < _LEVEL


def _rank(found: list[Difference]) -> tuple[bool, float]:
    """Sorts a group by whether it differs beyond chance, and then by how clearly it may."""
    least = min((each.p_values[-1] for each in found if each.p_values), default=1)
    return not any(map(_is_clear, found)), min(least, _LEVEL)


def _first(found: list[Difference], top: int) -> list[Difference]:
    """Of each kind the `top` largest, those beyond chance before the others."""
    found = sorted(found, key=lambda each: (not _is_clear(each), not _is_clear(each, -1)))
    splits = [each for each in found if each.kind != "length"]
    return splits[:top] + [each for each in found if each.kind == "length"][:top]


def _entry(found: list[Difference], names: dict[tuple[str, ...], str]) -> dict[str, Any]:
    """`beyond_chance` counts the first rows of each list that are so, and `names` names all."""
    kinds = {
        "splits": [each for each in found if each.kind != "length"],
        "lengths": [each for each in found if each.kind == "length"],
    }
    fields = "taxa", "inside", "outside", "effect"
    return {
        **{key: [{f: getattr(d, f) for f in fields} for d in own] for key, own in kinds.items()},
        "beyond_chance": {
            key: sum(_is_clear(each) for each in own if each.p_values) for key, own in kinds.items()
        },
        "names": {key: [names[each.taxa] for each in own] for key, own in kinds.items()},
    }


def _table(groups: list[_Group], found: list[list[Difference]]) -> Table:
    rows = [each for own in found for each in own]
    return Table(
        {
            "group": [group.name for group, own in zip(groups, found, strict=True) for _ in own],
            "kind": [each.kind for each in rows],
            "taxa": [",".join(each.taxa) for each in rows],
            **{
                key: [getattr(each, key) for each in rows]
                for key in ("inside", "outside", "effect")
            },
            "p_adjusted": [(*each.p_values, np.nan)[0] for each in rows],
        }
    )


def _verdicts(
    group: _Group,
    found: list[Difference],
    names: dict[tuple[str, ...], str],
    worth: float | None,
    nothing: str,
) -> list[str]:
    """One; or, where it takes independent trees to see any difference, one for each reading."""

    def facts(differences: list[Difference]) -> str:
        firsts = {each.kind: each for each in reversed(differences)}
        told = [each for each in differences if each is firsts[each.kind]]
        return "; ".join(_fact(group, each, names[each.taxa]) for each in told)

    if clear := [each for each in found if _is_clear(each)]:
        return [facts(clear)]
    unless_chain = [each for each in found if _is_clear(each, -1)]
    as_chain, as_independent = (
        clause[0].lower() + clause[1:] for clause in Order.clauses(["chain", "independent"])
    )
    doubt = f"could be chance, as a chain is worth only {worth or 0:,.0f} independent trees"
    if unless_chain and worth:
        seen = f"{facts(unless_chain)}; {as_chain}, that {doubt}"
        return [seen, f"{as_independent}, that is more than chance"]
    if unless_chain:
        return [f"{as_chain}, {nothing}", f"{as_independent}, {facts(unless_chain)}"]
    is_only_a_chain = found and len(found[0].p_values) == 1
    return [f"{facts(found)}; that {doubt}" if worth and is_only_a_chain else nothing]


def _fact(group: _Group, found: Difference, name: str) -> str:
    if found.kind == "length":
        return f"the edge to {name} has mean length {found.inside:.3g} against {found.outside:.3g}"
    verb, of, where = (
        ("is in", "of", "of") if found.kind == "split" else ("has", "of the quartets in", "in")
    )
    return (
        f"the clade {name} {verb} {percent(found.inside)} {of} {group.inside} and "
        f"{percent(found.outside)} {where} {group.outside}"
    )
