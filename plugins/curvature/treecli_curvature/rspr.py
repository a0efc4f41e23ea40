"""The rSPR distance, as the fewest cuts that leave an agreement forest.

Clusters that both trees share are solved apart (Linz & Semple 2011), by the search in `forests`.
What is too hard for that goes to `packing`.
"""

import numpy as np

from treecli.api import Ints, inline, kernel
from treecli_curvature.forests import FOREST, KEPT, TREE, join, remove, search
from treecli_curvature.moves import arrange, copy
from treecli_curvature.spaces import NODE, Layout

_WHOLE, _LISTS, _CLUSTER, _STACK = range(4)  # The states in the scratch array.
_ORDER, _NEXT, _LAST, _LOCAL, _QUEUE = range(5)  # The rows of _LISTS.
_MOST_CUTS = 40
_STEPS_A_CLUSTER = 1_500_000  # Past this, linear programming is quicker.


def scratch(nodes: int) -> Ints:
    return np.zeros((_STACK + 2 * _MOST_CUTS + 4, 5, nodes + 3), NODE)


def finish(work: Ints) -> int | None:
    """The distance of the pair on which `rspr_distances` has just given up, if it can be had."""
    from treecli_curvature.packing import fewest_cuts  # scipy's solvers are slow to import.

    cuts_so_far, leaves = work[_WHOLE, KEPT, :2].tolist()
    cuts = fewest_cuts(work[_CLUSTER, [TREE, FOREST], : 2 * leaves - 1])
    return None if cuts is None else cuts_so_far + cuts


@kernel
def rspr_distances(
    layout: Layout, firsts: Ints, seconds: Ints, pairs: Ints, out: Ints, quota: int, work: Ints
) -> tuple[int, int]:
    """Fill `out` until `quota` steps are spent or a pair is too hard (-1): (pairs, steps)."""
    whole, order = work[_WHOLE], work[_LISTS, _ORDER]
    steps = 0
    for index in range(len(pairs)):
        copy(seconds[pairs[index, 1]], whole[FOREST], layout.nodes)
        arrange(layout, whole[FOREST], whole[FOREST + 1], order)
        copy(firsts[pairs[index, 0]], whole[TREE], layout.nodes)
        arrange(layout, whole[TREE], whole[TREE + 1], order)
        out[index], spent = _by_clusters(layout, firsts[pairs[index, 0]], work)
        steps += spent
        if steps > quota or out[index] < 0:
            return index + 1, steps
    return len(pairs), steps


@inline
def _by_clusters(layout: Layout, first: Ints, work: Ints) -> tuple[int, int]:
    """Go up the first tree, listing the leaves left below each node; solve each shared cluster.

    A cluster that is too hard stays in the trees, and what is left at the root is for `finish`.
    """
    whole, cluster, lists = work[_WHOLE], work[_CLUSTER], work[_LISTS]
    following, last = lists[_NEXT], lists[_LAST]  # Circular lists, each known by its last leaf.
    for node in range(layout.nodes):
        following[node] = node
        last[node] = node if node < layout.taxa else -1
        lists[_LOCAL, node] = -1
    distance, steps, allowance = 0, layout.nodes, _STEPS_A_CLUSTER
    for place in range(layout.nodes):
        node = lists[_ORDER, place]
        leaf, parent = last[node], first[node]
        if leaf < 0:
            continue
        leaves = _extract(whole, FOREST, leaf, lists, cluster) if following[leaf] != leaf else 0
        if leaves:
            _extract(whole, TREE, leaf, lists, cluster)
            cuts, detachable, spent = _solve_cluster(work, leaves, parent >= 0, allowance)
            steps += spent
            if cuts < 0 and parent < 0:
                whole[KEPT, 0], whole[KEPT, 1] = distance, leaves
                return -1, steps
            if cuts < 0:
                allowance = _STEPS_A_CLUSTER // 100
            else:
                distance += cuts
                leaf = _collapse(whole, following, leaf, detachable)
        if parent >= 0 and leaf >= 0:
            if last[parent] >= 0:
                following[leaf], following[last[parent]] = following[last[parent]], following[leaf]
            last[parent] = leaf
    return distance, steps


@inline
def _collapse(whole: Ints, following: Ints, last: int, detachable: bool) -> int:
    """Replace a solved cluster by one leaf, or by nothing (-1) if it is cut off anyway."""
    while following[last] != last:
        remove(whole, following[last])
        following[last] = following[following[last]]
    if detachable:
        remove(whole, last)
    return -1 if detachable else last


@inline
def _extract(whole: Ints, side: int, last: int, lists: Ints, cluster: Ints) -> int:
    """Copy the clade on a list of leaves, with a marker leaf beside its root.

    Returns the number of leaves, the marker included, or 0 if they are no clade.
    """
    local, queue = lists[_LOCAL], lists[_QUEUE]
    queue[0], marker = last, 1
    while lists[_NEXT, queue[marker - 1]] != last:
        queue[marker] = lists[_NEXT, queue[marker - 1]]
        marker += 1
    head, tail = 0, marker
    while head < tail:
        node, number = queue[head], head + (head >= marker)
        local[node] = number
        sibling = whole[side + 1, node]
        if sibling >= 0 and local[sibling] >= 0:
            join(cluster, side, number, local[sibling], tail + 1)
            queue[tail] = whole[side, node]
            tail += 1
        head += 1
    for place in range(tail):
        local[queue[place]] = -1
    join(cluster, side, tail, marker, tail + 1)
    cluster[side, tail + 1] = cluster[side + 1, tail + 1] = -1
    return marker + 1 if tail == 2 * marker - 1 else 0


@inline
def _solve_cluster(work: Ints, leaves: int, nested: bool, allowance: int) -> tuple[int, bool, int]:
    """The cuts a cluster needs (-1: too hard); whether one can be the edge above it; the steps."""
    cluster = work[_CLUSTER]
    if leaves == 3:
        return 0, False, 0
    cuts, probing, steps = 0, False, 0
    while cuts <= _MOST_CUTS:
        cluster[KEPT, -1] = cuts - probing
        found, spent = search(cluster, work[_STACK:], leaves, allowance - steps)
        steps += spent
        if steps > allowance:
            break
        if probing or (found and not (nested and cuts)):
            return cuts, probing and found, steps
        if found:  # Does one cut fewer do, without the marker?
            probing = True
            remove(cluster, leaves - 1)
        else:
            cuts += 1
    return -1, False, steps
