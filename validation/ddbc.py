"""ddbc's false alarms beside its power: `python validation/ddbc.py [RUNS] [PART...]`.

The parts are points, mammals, sampling and large. Power is measured in half as many runs, and in
a tenth as many for 2 x 5,000 trees.
"""

import logging
import sys
import zlib
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.signal import lfilter
from sklearn.metrics import adjusted_rand_score
from twosample import PATTERNS, halves

import treecli
from treecli.api import TreeSet
from treecli.engine import pairwise
from treecli.testing import random_trees

sys.path.insert(0, str(Path(__file__).parents[1] / "benchmarks"))
from harness import row, table


def normal(rng, size, dimension=2):
    return rng.normal(size=(size, dimension))


def chain(rng, size, dimension=2, correlation=0.9):
    """A stationary AR(1) chain of standard normal points."""
    noise = normal(rng, size + 1000, dimension) * (1 - correlation**2) ** 0.5
    return lfilter([1], [1, -correlation], noise, axis=0)[1000:]


def sticky(rng, size, draw):
    """A chain that repeats its point nine times in ten."""
    return draw(rng, size)[np.cumsum(rng.random(size) < 0.1).clip(max=size - 1)]


def five_values(rng, size):
    return rng.integers(5, size=(size, 1))


def copies(rng, size):
    """Each draw five times, in any order."""
    return rng.permutation(np.repeat(normal(rng, size // 5), 5, axis=0))


def hopping(rng, size):
    """A chain that keeps to one of five modes for ten steps on average."""
    return 6 * sticky(rng, size, five_values) + normal(rng, size)


def both(draw, *arguments, sizes):
    return lambda rng: [draw(rng, size, *arguments) for size in sizes]


SCALES = np.geomspace(1, 1000, 10)
DESIGNS = {
    "10 a side": both(normal, sizes=(10, 10)),
    "100 a side": both(normal, sizes=(100, 100)),
    "100 a side, 50-D": both(normal, 50, sizes=(100, 100)),
    "100 a side, 10-D, scales from 1 to 1,000": lambda rng: rng.normal(size=(2, 100, 10)) * SCALES,
    "duplicates: 500 a side on 5 values": both(five_values, sizes=(500, 500)),
    "duplicates: 100 draws a side, 5 copies each": both(copies, sizes=(500, 500)),
    "duplicates: chains of 500 that repeat 9 times in 10": both(sticky, normal, sizes=(500, 500)),
    "duplicates: the same on 5 values": both(sticky, five_values, sizes=(500, 500)),
    "1,000 against 100": both(normal, sizes=(1000, 100)),
    "autocorrelation 0.5, 100 a side": both(chain, 2, 0.5, sizes=(100, 100)),
    "autocorrelation 0.9, 100 a side": both(chain, sizes=(100, 100)),
    "autocorrelation 0.9, 500 a side": both(chain, sizes=(500, 500)),
    "autocorrelation 0.9, 500 a side, 10-D": both(chain, 10, sizes=(500, 500)),
    "autocorrelation 0.9, 300 a side, 30-D": both(chain, 30, sizes=(300, 300)),
    "autocorrelation 0.9, 5,000 against 500": both(chain, sizes=(5000, 500)),
    "autocorrelation 0.9 in X only, 500 a side": lambda rng: (chain(rng, 500), normal(rng, 500)),
    "autocorrelation 0.99, 500 a side": both(chain, 2, 0.99, sizes=(500, 500)),
    "chains of 500 that hop between modes": both(hopping, sizes=(500, 500)),
}


def results(name, draw, runs, **options):
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    return [treecli.ddbc(*draw(rng), seed=seed, threads=1, **options) for seed in range(runs)]


def share(found, holds):
    return f"{np.mean([bool(holds(each)) for each in found]):.1%}"


def differ(result):
    return result["differ"]


def shifted(draw, rng):
    """The second sample's first column moves by its standard deviation."""
    x, y = (np.array(each, float) for each in draw(rng))
    y[:, 0] += np.r_[x[:, 0], y[:, 0]].std()
    return x, y


def points(runs):
    table("Samples", "Judged", "False alarms", "Any cluster", "Power")
    for name, draw in DESIGNS.items():
        options = {"sampling": "chain"} if "chain" in name or "autocorrelation" in name else {}
        null = results(name, draw, runs, **options)
        moved = results(name, partial(shifted, draw), runs // 2, **options)
        judged = share(null, lambda each: each["p_value"])
        clustered = share(null, lambda each: each["clusters"])
        row(name, judged, share(null, differ), clustered, share(moved, differ))


def mammals(runs):
    apes = {"swap": ("Human", "Orangutan"), "swapped": 50}
    rodents = {"size": 40, "swap": ("Rabbit", "Mouse"), "swapped": 12}
    designs = {
        "Human and Orangutan swapped": ({}, apes),
        "lengths times 1.3": ({}, {"scale": 1.3}),
        **{f"deletion: {each}": ({"size": 40, "pattern": each}, rodents) for each in PATTERNS},
    }
    table("Mammal genes", "False alarms", "Power", "Said of topology", "Said of lengths")
    for name, (common, change) in designs.items():
        null = results(name, partial(halves, **common), runs)
        changed = results(name, partial(halves, **common | change), runs // 2)
        views = (
            share(changed, lambda each, v=v: v in each["differs_in"])
            for v in ("topology", "lengths")
        )
        row(name, share(null, differ), share(changed, differ), *views)


def centres(rng):
    """200 topologies around each of three."""
    seed = int(rng.integers(1 << 30))
    return TreeSet.concat([random_trees(200, 8, seed + i, moves=2) for i in range(3)])


def around(topologies, kinds, rng):
    """A tree around the centre of each of `kinds`, with lengths of its own."""
    trees = topologies[200 * kinds + rng.integers(200, size=len(kinds))]
    edges = (rng.lognormal(0, 0.2, each.shape) for each in (trees.lengths, trees.pendant))
    return trees.with_lengths(*edges).with_records(
        number=np.arange(len(kinds)), sampling="independent"
    )


def mixed_trees(size, extra, rng):
    """Y has an `extra` share of the third centre, at the first's expense."""
    topologies, both_shares = centres(rng), ([0.4, 0.4, 0.2], [0.4 - extra, 0.4, 0.2 + extra])
    return [around(topologies, rng.choice(3, size, p=shares), rng) for shares in both_shares]


def dealt_trees(pool, kinds, extra, rng):
    """The same difference between two halves of a pool, whose first and third kinds hold 30%."""
    order = np.argsort(rng.random(len(pool)) + (kinds - 1) * extra / (4 * 0.3))
    return [pool[np.sort(half)] for half in np.split(order, 2)]


def against_the_full_fit(size, designs):
    """A row for each extra share, its number of runs and its way to draw."""
    table(
        "Trees", "Extra share", "Runs", "Differ, sampled", "Differ, full",
        "Divergence, sampled", "Divergence, full", "Clusters' agreement",
    )  # fmt: skip
    for extra, count, draw in designs:
        pair = [results("", draw, count, metric="gtp", exact=each) for each in (False, True)]
        labels = ([each["labels"].values for each in found] for found in pair)
        sizes = (f"{np.mean([each['divergence'] for each in found]):.3f}" for found in pair)
        agreement = np.mean(list(map(adjusted_rand_score, *labels)))
        verdicts = (share(found, differ) for found in pair)
        row(f"2 × {size:,}", extra, count, *verdicts, *sizes, agreement)


def sampling(runs):
    """The budget is cut so that a quarter of 2 x 500 are fitted, as of 2 x 5,000."""
    counts = {0: runs, 0.1: runs // 2}
    designs = [(extra, count, partial(mixed_trees, 500, extra)) for extra, count in counts.items()]
    with patch("treecli_ddbc.placing._OTHER_PAIRS", 250**2):
        against_the_full_fit(500, designs)


def large(runs):
    """Each run deals the same pool anew, so the full fits share their 50 million distances."""
    rng = np.random.default_rng(1)  # The deals' own seed, 0, would repeat the draws of `kinds`.
    whole, compute = {}, pairwise.matrix
    kinds = rng.choice(3, 10_000, p=[0.3, 0.4, 0.3])
    pool = around(centres(rng), kinds, rng)

    def remembered(context, metric, a, b):
        if len(a) < len(pool) or b is not None:
            return compute(context, metric, a, b)
        if a.digest not in whole:
            whole[a.digest] = compute(context, metric, a, b)
        return whole[a.digest]

    counts = {0.03: max(1, runs // 10), 0.3: max(1, runs // 40)}
    designs = [(e, count, partial(dealt_trees, pool, kinds, e)) for e, count in counts.items()]
    with patch.object(pairwise, "matrix", remembered):
        against_the_full_fit(5000, designs)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for part in (points, mammals, sampling, large):
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            part(int(sys.argv[1]) if sys.argv[1:] else 200)
