"""The options that choose among trees and taxa, applied before the sets are matched."""

from collections.abc import Sequence

import numpy as np

from treecli.data.treeset import TreeSet
from treecli.errors import InputError, unknown
from treecli.inputs import metadata, tables
from treecli.inputs.given import Given
from treecli.inputs.taxa import FEWEST_TAXA
from treecli.system.messages import Messages
from treecli.system.source import Source
from treecli.wording import counted, listing


def selected(sets: Sequence[TreeSet], givens: Sequence[Given], messages: Messages) -> list[TreeSet]:
    """Each set renamed, joined to its metadata, filtered and pruned, as it asks."""
    sets = [_described(trees, given, messages) for trees, given in zip(sets, givens, strict=True)]
    # A taxon that is asked for need only be in one of the sets.
    pruning = any(given.options.keep_taxa or given.options.drop_taxa for given in givens)
    known = {taxon for trees in sets for taxon in trees.taxa} if pruning else set()
    return [
        _pruned(trees, given, known, messages) for trees, given in zip(sets, givens, strict=True)
    ]


def _described(trees: TreeSet, given: Given, messages: Messages) -> TreeSet:
    options, files = given.options, given.option_files
    if options.sampling:
        trees = trees.with_records(sampling=options.sampling[0])
    if options.rename:
        trees = _renamed(trees, files["--rename"], messages)
    if options.metadata:
        columns = metadata.joined_columns(files["--metadata"], trees, messages)
        trees = trees.with_columns({**trees.columns, **columns})
    if options.where:
        met = [metadata.where(trees, each, files, messages) for each in options.where]
        trees = _kept(trees, np.all(met, axis=0), " and ".join(options.where), messages)
    return trees


def _pruned(trees: TreeSet, given: Given, known: set[str], messages: Messages) -> TreeSet:
    options, taxa = given.options, set(trees.taxa)
    if options.keep_taxa:
        taxa &= _taxa(options.keep_taxa, given, known, messages)
    if options.drop_taxa:
        taxa -= _taxa(options.drop_taxa, given, known, messages)
    if is_pruned := len(taxa) < len(trees.taxa):
        messages.note(f"pruned away {listing(sorted(set(trees.taxa) - taxa), 10)}")
    if is_pruned or options.min_taxa:
        fewest = max(options.min_taxa or 0, FEWEST_TAXA)
        counts = trees.present[:, [taxon in taxa for taxon in trees.taxa]].sum(axis=1)
        trees = _kept(trees, counts >= fewest, f"at least {fewest:,} taxa", messages)
    return trees.restricted(taxa) if is_pruned else trees


def _kept(trees: TreeSet, chosen: np.ndarray, condition: str, messages: Messages) -> TreeSet:
    if not chosen.any():
        raise InputError(f"{trees.title}: no tree has {condition}")
    if chosen.all():
        return trees
    share = f"{chosen.sum():,} of {counted(len(trees), 'tree')}"
    messages.note(f"{trees.title}: kept the {share} with {condition}")
    return trees[chosen]


def _taxa(items: list[str], given: Given, known: set[str], messages: Messages) -> set[str]:
    """An item is a taxon, a file of taxa, or several taxa with commas."""
    names: set[str] = set()
    for item in items:
        if item not in known and (file := given.option_files.get(item)):
            listed = set(metadata.names_in(file))
            if not listed & known:
                raise InputError(f"{file.name} names no taxon of these trees")
            if listed - known:
                messages.warn(f"{file.name}: no tree has {listing(sorted(listed - known))}")
            names |= listed & known
        else:
            names |= set(taxa_named([item], known, "taxon or file"))
    return names


def taxa_named(items: list[str], known: set[str], what: str) -> list[str]:
    """An item that is not itself a taxon may list several, with commas."""
    names = [
        name.strip() for item in items for name in ([item] if item in known else item.split(","))
    ]
    for name in names:
        if name not in known:
            raise unknown(what, name, known)
    return names


def _renamed(trees: TreeSet, source: Source, messages: Messages) -> TreeSet:
    rows = tables.read_text(source, messages)
    if len(rows[0]) != 2:
        raise InputError(f"{source.name} must have two columns: old name and new name")
    taxa, names = set(trees.taxa), dict[str, str]()
    for old, new in (row for row in rows if row[0] in taxa and row[1]):
        if names.setdefault(old, new) != new:
            raise InputError(f"{source.name}: '{old}' is given two new names")
    if not names and not taxa.intersection(new for _, new in rows):
        raise InputError(f"{source.name} names no taxon of {trees.title} in its first column")
    messages.note(f"{trees.title}: renamed {len(names):,} of {counted(len(taxa), 'taxon', 'taxa')}")
    return trees.renamed(names)
