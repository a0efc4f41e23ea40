"""The metrics and their options. Kernels load on first use."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from treecli.api import InputError, Metric, Option

if TYPE_CHECKING:
    from treecli.api import Cut, Floats, Ints, TreeSet

_SMITH = (
    "Smith (2020). Information theoretic generalized Robinson-Foulds metrics for comparing "
    "phylogenetic trees. Bioinformatics 36:5007-5013."
)


@dataclass(frozen=True)
class _Outlined(Metric, ABC):
    """A metric with one way for complete trees, and one for pairs cut to their shared taxa."""

    takes_differing_taxa = True
    relative: bool = False

    @property
    def is_relative(self) -> bool:
        """As the option says."""
        return self.relative

    @property
    def uses_lengths(self) -> bool:
        """Only the topology counts."""
        return False

    def block(self, a: TreeSet, b: TreeSet, widths: Ints | None = None) -> Floats:
        """See `Metric.block`."""
        from treecli.api import cut_block

        return cut_block(a, b, widths, self._whole, self._of_cut)

    def paired(self, a: TreeSet, b: TreeSet) -> Floats:
        """See `Metric.paired`."""
        from treecli.api import cut_paired

        return cut_paired(a, b, self._of_cut)

    @abstractmethod
    def _whole(self, a: TreeSet, b: TreeSet, widths: Ints | None) -> Floats: ...

    @abstractmethod
    def _of_cut(self, cut: Cut) -> Floats: ...


class _Matching(_Outlined):
    takes_vectors = True

    @property
    def obeys_triangle_inequality(self) -> bool:
        """The divisor of the relative form differs from pair to pair."""
        return not self.relative

    def cost(self, trees: TreeSet) -> float:
        """See `Metric.cost`."""
        return 2e-8 * len(trees.taxa) + 3e-9 * len(trees.taxa) ** 2

    def _whole(self, a: TreeSet, b: TreeSet, widths: Ints | None) -> Floats:
        from treecli_topology import matching, pairing

        return matching.distances(pairing.all_pairs(a, b, widths), self.name, self.relative)

    def _of_cut(self, cut: Cut) -> Floats:
        from treecli_topology import matching, pairing

        return matching.distances(pairing.cut_pairs(cut), self.name, self.relative)[:, 0]


class ClusteringInformation(_Matching):
    """The information, in bits, that the best matching of two trees' splits leaves unshared.

    Args:
        relative: Divide by the entropy of the two trees.
    """

    name = "cid"
    citations = (_SMITH,)


class PhylogeneticInformation(_Matching):
    """Like cid, with splits weighed by how few trees have them. Not a true metric.

    Args:
        relative: Divide by the information in the two trees.
    """

    name = "pid"
    citations = (_SMITH,)
    most_taxa = 5_000

    @property
    def obeys_triangle_inequality(self) -> bool:
        """It fails even on binary trees."""
        return False


class MatchingSplit(_Matching):
    """How many taxa must change sides, under the best matching of two trees' splits.

    Args:
        relative: Divide by the sum of the two trees' distances from a star.
    """

    name = "msd"
    citations = (
        "Bogdanowicz and Giaro (2012). Matching split distance for unrooted binary phylogenetic "
        "trees. IEEE/ACM Transactions on Computational Biology and Bioinformatics 9:150-160.",
    )


@dataclass(frozen=True)
class _Subsets(_Outlined):
    takes_vectors = True
    most_taxa = 10_000
    conflicts_only: bool = False

    @property
    def obeys_triangle_inequality(self) -> bool:
        """A star conflicts with no tree."""
        return not self.conflicts_only

    def cost(self, trees: TreeSet) -> float:
        """See `Metric.cost`."""
        return 2e-8 * len(trees.taxa) + 1e-9 * len(trees.taxa) ** 2

    def counts(self, a: TreeSet, b: TreeSet) -> Floats:
        """(trees, 5) for the trees at each position of two sets, on the taxa that they share.

        The columns count what is resolved alike, differently, only in `a`, only in `b`, and in
        neither.
        """
        import numpy as np

        from treecli.api import Cut, TreeSet, frozen
        from treecli_topology.quartets import cut_counts

        both, rows = TreeSet.concat([a, b]), np.arange(len(a))
        self.check(both)
        if len(a) != len(b) or both.rooting == "mixed":
            raise InputError("counts need two sets of trees of one size and one rooting")
        return cut_counts(Cut(both, both, frozen(rows), frozen(rows + len(a))), self.needs_rooted)

    def _whole(self, a: TreeSet, b: TreeSet, widths: Ints | None) -> Floats:
        from treecli_topology.quartets import block_counts

        return self._distances(block_counts(a, b, widths, self.needs_rooted))

    def _of_cut(self, cut: Cut) -> Floats:
        from treecli_topology.quartets import cut_counts

        return self._distances(cut_counts(cut, self.needs_rooted))

    def _distances(self, counts: Floats) -> Floats:
        alike, found, first, second, neither = (counts[..., column] for column in range(5))
        if not self.conflicts_only:
            alike, found = alike + neither, found + first + second
        return found / (alike + found).clip(1) if self.relative else found


class Quartet(_Subsets):
    """The number of sets of four taxa that the two trees do not arrange alike.

    Args:
        relative: Divide by the number of sets.
        conflicts_only: Take polytomies as unknown: count only sets that both trees resolve.
    """

    name = "quartet"
    citations = (
        "Estabrook, McMorris and Meacham (1985). Comparison of undirected phylogenetic trees based "
        "on subtrees of four evolutionary units. Systematic Zoology 34:193-200.",
    )


class Triplet(_Subsets):
    """The number of sets of three taxa that two rooted trees do not arrange alike.

    Args:
        relative: Divide by the number of sets.
        conflicts_only: Take polytomies as unknown: count only sets that both trees resolve.
    """

    name = "triplet"
    needs_rooted = True
    citations = (
        "Critchlow, Pearl and Qian (1996). The triples distance for rooted bifurcating "
        "phylogenetic trees. Systematic Biology 45:323-334.",
    )


@dataclass(frozen=True)
class _Vectors(_Outlined):
    most_taxa = 20_000
    length_weight: Annotated[float, Option(minimum=0, maximum=1)] = 0.0

    @property
    def uses_lengths(self) -> bool:
        """Unless edges are only counted."""
        return self.length_weight > 0

    def cost(self, trees: TreeSet) -> float:
        """See `Metric.cost`."""
        return 1e-8 + (1e-11 if trees.complete else 1e-9) * len(trees.taxa) ** 2

    def _whole(self, a: TreeSet, b: TreeSet, widths: Ints | None) -> Floats:
        from treecli_topology.vectors import Form, block

        form = Form(float(self.length_weight), not self.needs_rooted, b.rooted)
        return self._scaled(block(a, b, widths, form), len(b.taxa), b.rooted)

    def _of_cut(self, cut: Cut) -> Floats:
        from treecli_topology.vectors import Form, paired

        a, b = cut.outlines(lengths=self.uses_lengths)
        form = Form(float(self.length_weight), not self.needs_rooted, cut.a.rooted)
        return self._scaled(paired(a, b, form), a.sizes, cut.a.rooted)

    def _scaled(self, distances: Floats, taxa: Ints | int, rooted: bool) -> Floats:
        import numpy as np

        n = taxa + (rooted and not self.needs_rooted)
        return distances / np.sqrt(np.maximum(n * (n - 1) / 2, 1)) if self.relative else distances


class PathDifference(_Vectors):
    """Compares the paths between each pair of tips.

    Args:
        relative: Divide by the root of the number of pairs of tips.
        length_weight: From 0, counting edges, to 1, adding up their lengths.
    """

    name = "path"
    citations = (
        "Steel and Penny (1993). Distributions of tree comparison metrics: some new results. "
        "Systematic Biology 42:126-141.",
    )


class KendallColijn(_Vectors):
    """Compares how far from the root each pair of tips has its last common ancestor.

    Args:
        relative: Divide by the root of the number of pairs of tips.
        length_weight: From 0, counting edges, to 1, adding up their lengths.
    """

    name = "kendall-colijn"
    needs_rooted = True
    citations = (
        "Kendall and Colijn (2016). Mapping phylogenetic trees to reveal distinct patterns of "
        "evolution. Molecular Biology and Evolution 33:2735-2743.",
    )
