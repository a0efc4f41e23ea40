import dataclasses
import types
from dataclasses import dataclass
from importlib import metadata

import numpy as np
import pytest

import treecli
from treecli.api import (
    Context,
    InputError,
    Mean,
    MeanEstimator,
    Metric,
    Result,
    TreeSet,
    hookimpl,
    step,
)
from treecli.engine.registry import Plugin, registry
from treecli.testing import MeanEstimatorTests, MetricTests, random_newick, run_cli


@dataclass(frozen=True)
class LengthGap(Metric):
    """The difference in total length.

    Args:
        factor: Multiplies it.
    """

    name = "gap"
    factor: float = 1.0

    def encode(self, tree):
        return tree.total_lengths()[0]

    def distance(self, a, b):
        return self.factor * abs(a - b)


@step()
def count_trees(context: Context, trees: TreeSet, *, extra: int = 0) -> Result:
    """Count trees.

    Args:
        trees: Tree files.
        extra: Added to the count.
    """
    return Result({"count": len(trees) + extra}, findings=[f"{len(trees) + extra} trees"])


def announcing(items):
    return hookimpl(lambda: items)


@pytest.fixture
def install():
    """Adds plugins to a registry that is thrown away afterwards."""

    def install(name, api=1, **hooks):
        module = types.ModuleType(name)
        module.TREECLI_API = api
        for hook, items in hooks.items():
            setattr(module, f"treecli_{hook}", announcing(items))
        registry().add(Plugin(name, lambda: (name, "1.0")), lambda: module)

    yield install
    registry.cache_clear()


class TestMetricWithOnlyADistance(MetricTests):
    metric = LengthGap()


def test_a_third_party_metric_and_its_options_reach_every_route(install, write):
    install("gaps", metrics=[LengthGap])
    write("a", ["(A:1,B:1,C:1);", "(A:1,B:1,C:4);"])
    assert np.asarray(treecli.distance("a", metric="gap", factor=2))[0, 1] == 6
    assert run_cli("distance", "a", "--metric", "gap", "--factor", 2).out.endswith("6.0\t0.0\n")
    steps = '[[steps]]\nuse = "distance"\na = "a"\nmetric = "gap"\nfactor = 2'
    results = treecli.run(write("p.toml", f'inputs.a = "a"\n{steps}'))
    assert np.asarray(treecli.load_result(results / "distance"))[0, 1] == 6


def test_a_metric_that_gives_nan_is_stopped(install, write, monkeypatch):
    install("gaps", metrics=[LengthGap])
    monkeypatch.setattr(LengthGap, "distance", lambda *_: float("nan"))
    outcome = run_cli("distance", write("a", random_newick(2, 4)), "--metric", "gap")
    assert "gave nan between a, tree 2 (line 2) and a, tree 1" in outcome.err


def test_one_declaration_gives_a_command_and_a_function(install, write):
    install("counting", analyses=[count_trees])
    write("a", random_newick(3, 4))
    assert run_cli("count-trees", "a", "a", "--extra", 1).out == "7 trees\n"
    assert "Added to the count. [default: 0]" in run_cli("count-trees", "--help").out
    assert treecli.count_trees("a")["count"] == 3


def test_a_step_that_cannot_use_weights_refuses_them(install, write):
    install("counting", analyses=[count_trees])
    write("a", ["[&W 0.9] (A,B,C);", "[&W 0.1] (A,B,C);"])
    assert "cannot use weights" in run_cli("count-trees", "a").err
    assert run_cli("count-trees", "a", "--ignore-weights").out == "2 trees\n"


def test_a_limit_on_taxa_holds_on_every_route_and_builds_no_tree(install, write, monkeypatch):
    install("small", analyses=[dataclasses.replace(count_trees, most_taxa=5)], metrics=[LengthGap])
    monkeypatch.setattr(LengthGap, "most_taxa", 5)
    path = write("a", random_newick(2, 6))
    assert run_cli("count-trees", path, "--drop-taxa", "t0").out == "2 trees\n"
    with pytest.raises(InputError, match="'count-trees' takes up to 5 taxa"):
        Context().run("count-trees", trees=treecli.read(path))
    with pytest.raises(InputError, match="'gap' takes up to 5 taxa"):
        treecli.distance(treecli.read(path), metric="gap")
    monkeypatch.delattr(TreeSet, "from_nodes")
    for command in (["count-trees"], ["distance", "--metric", "gap"]):
        assert "takes up to 5 taxa, and these trees have 6;" in run_cli(*command, path).err


def test_broken_plugins_are_listed_and_the_rest_work(install, write):
    missing = metadata.EntryPoint("lost", "no_such_module", "treecli")
    registry().add(Plugin("lost", lambda: ("lost", "1.0")), missing.load)
    install("future", api=2, metrics=[LengthGap])
    install("confused", metrics=[count_trees])
    install("misspelt", metricks=[LengthGap])
    errors = {each["name"]: each["error"] for each in run_cli("plugins", "--json").json()}
    assert "No module named 'no_such_module'" in errors["lost"]
    assert "TREECLI_API is 2" in errors["future"]
    assert "is not a Metric" in errors["confused"]
    assert "treecli_metricks" in errors["misspelt"]
    assert errors["gtp"] is None
    assert run_cli("distance", write("a", random_newick(2, 4))).status == 0
    assert "The plugin 'future' is broken" in run_cli("distance", "a", "--metric", "gap").err


def test_a_name_clash_is_an_error(install, write):
    install("rival", metrics=[type("Rival", (LengthGap,), {"name": "gtp"})])
    for command in (["plugins"], ["distance", write("a", random_newick(2, 4))]):
        outcome = run_cli(*command)
        assert outcome.status == 2
        assert "the metric 'gtp' is given by both treecli-gtp and rival" in outcome.err


def test_a_components_options_are_its_own(install, write):
    fields = [("normalise", int, 7), ("pendant", float, 1.0), ("nearest", int, 0)]
    rival = dataclasses.make_dataclass("Rival", fields, bases=(LengthGap,), frozen=True)
    rival.name, rival.distance = "a-rival", lambda self, a, b: self.normalise + self.nearest
    write("a", ["(A:1,B:1,C:1);", "(A:2,B:2,C:2);"])
    install("a-rival", metrics=[rival])
    for arguments, expected in (
        (["kf", "--normalise"], 0),
        (["kf", "--no-pendant"], 0),
        (["a-rival", "--normalise", 3], 3),
        (["a-rival:nearest=2"], 9),
    ):
        found = run_cli("distance", "a", "--json", "--metric", *arguments).json()
        assert found["distances"]["values"][0][1] == pytest.approx(expected)


def test_projectors_and_clustering_stages_are_contracts(install):
    def declared(name, **gives):
        return step(name=name, gives=gives)(count_trees.function)

    install("flat", projectors=[declared("flat", table="table")])
    install("endless", clustering_stages=[declared("endless", table="table")])
    install("fine", clustering_stages=[declared("one", x="trees"), declared("two", x="labels")])
    install("liar", projectors=[declared("liar", points="points")])
    errors = {plugin.name: plugin.error for plugin in registry().plugins}
    assert "must give points" in errors["flat"]
    assert "must lead to labels" in errors["endless"]
    assert errors["fine"] is None
    with pytest.raises(TypeError, match="gave no points"):
        treecli.liar("(A,B,C);")


def test_check_fails_if_a_step_that_is_used_is_missing(install, write):
    outer = step(name="outer", uses=["inner"])(count_trees.function)
    install("users", analyses=[outer, step(name="inner", uses=["metric:lost"])(outer.function)])
    write("p", f'inputs.a = "{write("a", "(A,B,C);")}"\n[[steps]]\nuse = "outer"\ntrees = "a"')
    for command in (["run", "--check", "p"], ["outer", "a"]):
        assert "'outer' uses 'metric:lost': unknown metric" in run_cli(*command).err


def test_no_route_gives_wrong_distances_for_differing_taxa():
    class InBlocks(Metric):
        name = "blocks"

        def block(self, a, b, widths=None):
            return np.ones((len(a), len(b)))

    a, b = map(treecli.read, ["((A,B),(C,X),(D,E));", "((A,(B,Y)),C,(D,E));"])
    rf, both = Context().component("metric", "rf"), TreeSet.concat([a, b])
    assert (
        Context().distances(rf, a, b) == rf.block(a, b) == Context().distances(rf, both)[0, 1] == 0
    )
    for route in (InBlocks().block, lambda *sets: Context().distances(InBlocks(), *sets)):
        with pytest.raises(InputError, match="same taxa"):
            route(a, b)
    with pytest.raises(InputError, match="same taxa"):
        Context().run("mean", trees=both)


def test_the_kit_fails_what_does_no_work():
    class First(MeanEstimator):
        def estimate(self, context, trees, metric, start=None):
            distances = metric.block(trees[0], trees)[0]
            return Mean(trees[0], distances, np.average(distances**2, weights=trees.weights))

    metrics, means = MetricTests(), MeanEstimatorTests()
    metrics.metric, means.estimator = LengthGap(factor=0), First()
    for check in (metrics.test_tells_trees_apart, lambda: means.test_finds_the_middle(0)):
        with pytest.raises(AssertionError):
            check()
