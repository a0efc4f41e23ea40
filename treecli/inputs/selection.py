"""Which trees of a file count: burn-in, thinning, and samples that a resumed run wrote again."""

from collections import Counter

import numpy as np

from treecli.errors import InputError
from treecli.inputs.options import Burnin
from treecli.kernels.arrays import Bools, Ints
from treecli.system.messages import Messages
from treecli.wording import counted

# A file that steps back more often than this was shuffled or interleaved, not resumed.
_TREES_FOR_EACH_RESUMPTION = 5


class Selection:
    """Burn-in and thinning, chain by chain, over a stream of trees."""

    def __init__(self, burnin: Burnin, thin: int, chains: Ints | None = None) -> None:
        """A burn-in that is a share needs `chains`, the chain of every tree to come."""
        self.burnin, self.thin = burnin, thin
        self.totals: Counter[int] = Counter(() if chains is None else chains.tolist())
        self.seen: Counter[int] = Counter()
        self.past_burnin: Counter[int] = Counter()
        self.kept: Counter[int] = Counter()

    def keeps(self, chains: Ints, generations: Ints) -> Bools:
        """Which of the next trees stay."""
        keep = np.zeros(len(chains), np.bool_)
        for each in set(chains.tolist()):
            rows = np.flatnonzero(chains == each)
            late = self.seen[each] + np.arange(len(rows)) >= self.burnin.dropped(self.totals[each])
            if self.burnin.generation:
                late &= generations[rows] >= self.burnin.generation
            chosen = rows[late][-self.past_burnin[each] % self.thin :: self.thin]
            keep[chosen] = True
            self.seen[each] += len(rows)
            self.past_burnin[each] += int(late.sum())
            self.kept[each] += len(chosen)
        return keep

    def report(self, name: str, automatic: bool, context: Messages) -> None:
        """Say what was dropped, or refuse if that is all of a chain."""
        seen, burnt = self.seen.total(), self.seen.total() - self.past_burnin.total()
        if not all(self.kept.values()):
            shortest = counted(min(self.seen.values()), "tree")
            remedy = (
                "its trees may lack generations" if self.burnin.generation else "lower --burnin"
            )
            raise InputError(f"{name}: burn-in leaves nothing of a chain of {shortest}; {remedy}")
        if self.kept.total() < seen:
            kept = " + ".join(f"{self.kept[each]:,}" for each in sorted(self.kept))
            why = "25%, as it starts at generation 0; " if automatic else ""
            causes = [f"burn-in dropped {burnt:,} ({why}--burnin 0 keeps all)"] if burnt else []
            causes += [f"thinned to 1 in {self.thin}"] if self.thin > 1 else []
            context.note(f"{name}: kept {kept} of {counted(seen, 'tree')}; {', '.join(causes)}")


def superseded(chains: Ints, generations: Ints) -> Bools:
    """The samples that were drawn again after a run went back to its last checkpoint."""
    stale = np.zeros(len(chains), np.bool_)
    for each in set(chains[generations >= 0].tolist()):
        rows = np.flatnonzero((chains == each) & (generations >= 0))
        own = generations[rows]
        backs = np.flatnonzero(own[1:] <= own[:-1]) + 1
        if 0 < len(backs) <= max(1, len(own) // _TREES_FOR_EACH_RESUMPTION) and all(
            own[back] > own[0] and own[back] in own[:back] for back in backs
        ):
            earliest_later = np.minimum.accumulate(own[::-1])[::-1][1:]
            stale[rows[:-1]] = own[:-1] >= earliest_later
    return stale
