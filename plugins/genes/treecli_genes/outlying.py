"""The step `outliers`: the ranking, its sentences, and the cleaned trees."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from treecli.api import Context, Floats, InputError, Result, Table, TreeSet, counted
from treecli_genes import MOST_TAXA
from treecli_genes.fences import FEWEST_GENES, Suspect
from treecli_genes.layout import blocks_of, lay_out, unrooted_genes
from treecli_genes.long_edges import long_edges
from treecli_genes.misplaced import misplaced
from treecli_genes.outlier_plots import outlier_plots

_MOST_LISTED_TIPS = 1000
_MOST_REASONS = 3
_TOO_MANY = 0.15


def find_outliers(
    context: Context, trees: TreeSet, *, clean: bool, whole_genes: bool, brief: bool
) -> Result:
    """The result of the step."""
    genes = unrooted_genes(trees)
    if not genes.complete and len(genes.taxa) > MOST_TAXA:
        raise InputError(
            f"{genes.title}: {len(genes.taxa):,} taxa, and genes that lack some are judged for at "
            f"most {MOST_TAXA:,}; choose some with --keep-taxa, or use --taxa shared"
        )
    by_lengths, rates, suspects = long_edges(genes)
    by_topology, others = misplaced(context, genes)
    suspects = sorted(suspects + others, key=lambda suspect: -suspect.score)
    faults = defaultdict(list)
    for suspect in suspects:
        faults[suspect.gene].append(suspect)
    reasons = np.full(len(genes), "", object)
    reasons[list(faults)] = [_reason(own) for own in faults.values()]

    scores = np.maximum(by_lengths, by_topology)
    columns = {"index": np.arange(len(genes)), "score": scores, "outlier": scores > 1}
    columns |= {"reason": reasons, "lengths": by_lengths, "topology": by_topology, "rate": rates}
    ratios, stretching = np.full(genes.present.shape, np.nan), np.zeros_like(genes.present)
    sampled = None
    if not brief and not np.isnan(rates).all():
        ratios, stretching, columns["log_density"], sampled = _published_scores(context, genes)
    order = np.argsort(-scores, kind="stable")
    ranked = {name: np.asarray(column)[order] for name, column in _columns(trees, columns).items()}
    cells = _cells(genes, suspects, ratios, stretching)

    listed = [
        {"index": gene, "name": trees.labels[gene], "score": own[0].score, "reason": reasons[gene]}
        | {"taxa": [genes.taxa[taxon] for taxon in sorted({t for s in own for t in s.taxa})]}
        for gene, own in faults.items()
    ]
    result = Result(
        {"trees": listed, "tips": _listed_tips(cells), "sampled": sampled},
        {"trees": Table(ranked), "tips": cells},
        _findings(genes, listed, rates),
        outlier_plots(trees, by_lengths, by_topology, listed),
    )
    if clean or whole_genes:
        _clean(result, trees, genes.taxa, faults, whole_genes)
    return result


def _columns(trees: TreeSet, columns: dict[str, Any]) -> dict[str, Any]:
    table = trees.table(**columns).columns
    return {**table, "name": np.array(table["name"], object)}


def _published_scores(
    context: Context, genes: TreeSet
) -> tuple[Floats, np.ndarray, Floats, int | None]:
    """TreeShrink's ratios and flags, and kdetrees' densities with their sample's size, if any."""
    from treecli_genes.density import TAXA_USED, log_densities
    from treecli_genes.shrink import beyond_usual, diameter_ratios

    forests = [lay_out(genes[block])[0] for block in blocks_of(genes)]
    ratios = diameter_ratios(context, genes, forests)
    densities, count = log_densities(context, genes, forests)
    if count < len(genes) or len(genes.taxa) > TAXA_USED:
        context.note(
            f"the column log_density, which flags nothing, rests on {counted(count, 'gene')} and "
            f"{min(len(genes.taxa), TAXA_USED)} taxa"
        )
    return ratios, beyond_usual(ratios), densities, count if count < len(genes) else None


def _reason(suspects: list[Suspect]) -> str:
    shown = "; ".join(suspect.reason for suspect in suspects[:_MOST_REASONS])
    return shown + (f"; and {more:,} more" if (more := len(suspects) - _MOST_REASONS) > 0 else "")


def _cells(
    genes: TreeSet, suspects: list[Suspect], ratios: Floats, stretching: np.ndarray
) -> Table:
    """The cells to blame, worst first; then, by ratio, the others that TreeShrink would remove."""
    blamed: dict[tuple[int, int], Suspect] = {}
    for suspect in suspects:
        for taxon in suspect.taxa.tolist():
            blamed.setdefault((suspect.gene, taxon), suspect)
    cells = np.array(list(blamed), np.int64).reshape(-1, 2)
    spare = stretching.copy()
    spare[*cells.T] = False
    others = np.argwhere(spare)[np.argsort(-ratios[spare], kind="stable")]
    gene, taxon = np.concatenate([cells, others]).T
    return Table(
        {
            "name": np.array(genes.labels, object)[gene],
            "index": gene,
            "taxon": np.array(genes.taxa, object)[taxon],
            "outlier": np.arange(len(gene)) < len(blamed),
            "score": np.array([each.score for each in blamed.values()] + [np.nan] * len(others)),
            "ratio": ratios[gene, taxon],
            "treeshrink": stretching[gene, taxon],
            "reason": [each.reason for each in blamed.values()] + [""] * len(others),
        }
    )


def _listed_tips(cells: Table) -> list[dict[str, Any]]:
    """The first cells, by ratio. A tip that stretches nothing has ratio 1."""
    count = min(len(cells), max(_MOST_LISTED_TIPS, cells["outlier"].sum()))
    keys = "index", "name", "taxon", "ratio", "outlier"
    rows = np.argsort(-cells["ratio"][:count], kind="stable")
    columns = (cells[key][rows].tolist() for key in keys)
    return [dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)]


def _findings(genes: TreeSet, listed: list[dict[str, Any]], rates: Floats) -> list[str]:
    count = counted(len(genes), "tree")
    if len(genes) < FEWEST_GENES:
        return [f"With {count} nothing is usual yet, so none can be called an outlier."]
    if not listed:
        views = "topology" if np.isnan(rates).all() else "lengths or in topology"
        return [f"None of the {count} stands apart in {views}."]
    named = [f"{_called(each['name'])}: {each['reason']}." for each in listed[:3]]
    findings = [
        f"{len(listed):,} of {count} {'stand' if listed[1:] else 'stands'} apart. "
        f"{'The worst' if listed[1:] else 'It'} is {named[0]}"
    ] + [f"Next is {each}" for each in named[1:]]
    blamed = Counter(taxon for each in listed for taxon in each["taxa"]).most_common(3)
    if often := [f"{taxon} ({times:,} trees)" for taxon, times in blamed if times > 2]:
        findings.append(f"Most often to blame: {', '.join(often)}.")
    if len(listed) > max(3, _TOO_MANY * len(genes)):
        findings.append(
            "So many may be a group of their own, and not broken; `hopach` finds groups."
        )
    return findings


def _called(name: str) -> str:
    return f"the tree with index {name}" if name.isdigit() else name


def _clean(
    result: Result,
    trees: TreeSet,
    taxa: tuple[str, ...],
    faults: dict[int, list[Suspect]],
    whole_genes: bool,
) -> None:
    """Add the trees without what is to blame, as they were rooted and annotated, and what went."""
    keep = trees.present.copy()
    columns = np.searchsorted(np.array(trees.taxa, object), np.array(taxa, object))
    rows = []
    for gene, suspects in sorted(faults.items()):
        blamed = {t: s.reason for s in reversed(suspects) for t in columns[s.taxa].tolist()}
        whole = whole_genes or not all(len(suspect.taxa) for suspect in suspects)
        if whole or keep[gene].sum() - len(blamed) < 4:
            keep[gene] = False
            rows.append((gene, "gene", "", _reason(suspects)))
        else:
            keep[gene, list(blamed)] = False
            rows += [(gene, "tip", trees.taxa[taxon], why) for taxon, why in sorted(blamed.items())]
    kept = keep.any(axis=1)
    if not kept.any():
        raise InputError(f"{trees.title}: every tree stands apart, so --clean would leave none")
    named = trees if all(trees.records["name"]) else trees.with_records(name=trees.labels)
    cleaned = named[kept].masked(keep[kept])
    result.outputs = {"cleaned": cleaned} | result.outputs
    result.files["cleaned.nex"] = cleaned.nexus()  # Newick has no place for the genes' names.
    kind = [row[1] for row in rows]
    result.outputs["removed"] = Table(
        {
            "name": [trees.labels[row[0]] for row in rows],
            "index": np.array([row[0] for row in rows], np.int64),
            "removed": kind,
            "taxon": [row[2] for row in rows],
            "reason": [row[3] for row in rows],
        }
    )
    result.findings.append(
        f"The cleaned set has {counted(int(kept.sum()), 'tree')}: "
        f"{counted(kind.count('gene'), 'whole tree')} and {counted(kind.count('tip'), 'tip')} went."
    )
