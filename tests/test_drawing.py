"""Drawings of one tree."""

import itertools

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

import treecli
from treecli.api import Plot, draw_tree, tree_height
from treecli.testing import random_trees


def drawn(tree, *labels, **options):
    figure = Figure((6.4, tree_height(tree)), layout="constrained")
    FigureCanvasAgg(figure)
    axes = figure.subplots()
    return axes, draw_tree(axes, tree, *labels, **options)


@pytest.mark.parametrize(("taxa", "mirrored"), [(8, False), (66, True), (165, False)])
def test_labels_cover_no_edge_and_no_other_label(taxa, mirrored):
    tree = random_trees(1, taxa, zeros=0.3)
    axes, _ = drawn(tree, ["100"] * len(tree.ids), mirrored=mirrored)
    axes.figure.canvas.draw()
    texts = [*axes.texts, *axes.get_yticklabels()]
    assert len(texts) == 2 * taxa - 3
    boxes = [text.get_window_extent().padded(-0.7) for text in texts]
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))
    edges = next(line for line in axes.lines if line.get_color() == "0.15").get_xydata()
    corners = axes.transData.transform(edges).reshape(-1, 4, 2)
    lines = [Bbox(np.sort(path[i : i + 2], axis=0)) for path in corners for i in (0, 1)]
    assert not any(box.count_overlaps(lines) for box in boxes)


@pytest.mark.parametrize("rooted", [False, True])
def test_each_edge_is_drawn_to_scale_at_its_own_split(rooted):
    tree = random_trees(1, 30, 4, rooted=rooted, polytomies=0.2)
    _, drawing = drawn(tree)
    assert (drawing.inner - drawing.above)[:, 0] == pytest.approx(tree.lengths[:, 0])
    assert sorted(drawing.tips[:, 1]) == list(range(30))
    for members, (_, row) in zip(tree.members(tree.ids), drawing.inner, strict=True):
        sides = drawing.tips[members, 1], drawing.tips[~members, 1]
        assert any(np.ptp(s) == len(s) - 1 and s.min() < row < s.max() for s in sides)


def test_trees_are_ladderised_and_a_cladogram_lines_up_the_tips():
    _, drawing = drawn(treecli.read(["(A:9,(B:1,(C:2,D:1):1):1);"]), cladogram=True)
    assert drawing.tips.tolist() == [[3, 3], [3, 2], [3, 0], [3, 1]]


def test_a_support_rounded_past_one_is_no_percentage():
    axes, _ = drawn(treecli.read("(A,B,((C,D)1.0000000000000002,E)0.6);"), "support")
    assert sorted(text.get_text() for text in axes.texts) == ["100", "60"]


def test_the_branches_of_a_huge_tree_are_one_image(monkeypatch):
    plot = Plot("", lambda figure: draw_tree(figure.subplots(), random_trees(1, 8), names=False))
    assert "<image" not in plot._repr_svg_()
    monkeypatch.setattr("treecli.data.plots._MOST_VECTOR_CORNERS", 40)
    assert plot._repr_svg_().count("<image") == 1


def test_a_facing_tree_follows_the_root_and_order_of_the_first():
    tree = random_trees(1, 25, 2)
    _, first = drawn(tree)
    stretched = tree.with_lengths(tree.lengths, tree.pendant + 50 * np.eye(25)[None, :, :1])
    axes, second = drawn(stretched, like=first, mirrored=True)
    assert (second.tips[:, 1] == first.tips[:, 1]).all()
    assert axes.xaxis_inverted()


def test_a_summary_gets_a_time_axis_and_bars():
    trees = ["((A:1,B:0.5):1,C:2);", "((A:3,B:2.5):1,C:4);"]
    axes, drawing = drawn(treecli.summary(trees).outputs["tree"], "support")
    assert (axes.get_xlabel(), drawing.root[0], axes.texts[0].get_text()) == ("age", 3, "100")
    assert axes.get_xlim()[0] > 4  # The root's bar.
    axes, drawing = drawn(treecli.summary(trees, youngest_tip=2000).outputs["tree"])
    assert drawing.tips[:, 0].tolist() == [2000, 1999.5, 2000]


def test_vector_edges_are_drawn_in_their_own_shape():
    _, drawing = drawn(treecli.read(["((A:[1 0 1],B:[-1 0 1]):[0 0.1 2],C:[3 0 0]);"]))
    assert drawing.tips.tolist() == [[1, 3], [-1, 3], [3, 0]]
