import io

import numpy as np
import pytest

import treecli
from treecli import InputError
from treecli.api import Context, Distances, Labels, Points, Source
from treecli.inputs import tables
from treecli.inputs.options import ReadOptions
from treecli.testing import random_newick, run_cli

VALUES = [[1.5, -2.0], [0.25, 1000.0], [3.0, 4e-3]]
CLEAN = "name,x,y\nr1,1.5,-2\nré,0.25,1000\nr3,3,4e-3\n"
MATRIX = [[0, 1.5, 2], [1.5, 0, 3], [2, 3, 0]]


def read(content, kind="points", **options):
    data = content.encode() if isinstance(content, str) else content
    return tables.read(
        Source("file", content=data), kind.split(), ReadOptions(**options), Context()
    )


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace(".", ","),
        CLEAN.replace(",", " ").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "My data, as measured in 2020, by hand, twice\n\n" + CLEAN,
        "Results,,\n,,\n" + CLEAN + ",,\n\n",
        "# a comment\n" + CLEAN.replace("\n", ",\n\n"),
        CLEAN.replace("name,", ","),
        CLEAN + "Total,4.75,998.004\n",
        '"x" "y"\n"r1" 1.5 -2\n"ré" 0.25 1000\n"r3" 3 4e-3\n',
        'name,x,y\nr1,"1,5",−2\nré,"0,25","1.000"\nr3,3,"0,004"\n',
        CLEAN.replace("1000", '"1,000.00"'),
    ],
)
def test_a_table_however_saved(content):
    points = read(content)
    assert points.values.tolist() == VALUES
    assert (points.rows, points.columns) == (["r1", "ré", "r3"], ["x", "y"])


@pytest.mark.parametrize(
    "content",
    [
        "1.5 -2\n0.25 1000\n3 4e-3",
        "1.5,-2\n0.25,1000\n3,4e-3",
        "1,5;-2\n0,25;1000\n3;0,004",
        "Title\n1.5,-2\n0.25,1000\n3,4e-3",
        "x,y\n1.5,-2\n0.25,1000\n3,4e-3",
        ",0,1\n0,1.5,-2\n1,0.25,1000\n2,3,4e-3",
        "id,2019,2020\n1,1.5,-2\n2,0.25,1000\n3,3,4e-3",
        "Sample ID,400,410\na,1.5,-2\nb,0.25,1000\nc,3,4e-3",
        "subject,x,y\n101,1.5,-2\n107,0.25,1000\n103,3,4e-3",
        "Unnamed: 0,x,y\n0,1.5,-2\n1,0.25,1000\n2,3,4e-3",
        "COVID,1.5,-2\ncase,0.25,1000\nc,3,4e-3",
        "SampleID,x,y\n7,1.5,-2\n5,0.25,1000\n6,3,4e-3",
        "a,1.5,-2\nb,0.25,1000\nc,3,4e-3\nMean,1.58,332.67",
        "a,1.5,-2\nb,0.25,1000\nc,3,4e-3",
        npy(np.array(VALUES)),
    ],
)
def test_with_or_without_header_and_row_names(content):
    assert read(content).values.tolist() == VALUES


def test_one_column():
    assert read("height\n1.5\n2\n").values.tolist() == [[1.5], [2]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("x,y\n1,2\n3,NA\n5,6\n", "line 3, column 2: the value is missing"),
        ("1,NA,2\n3,4,5\n5,6,7\n", "line 1, column 2: the value is missing"),
        ("1,NA\n3,4\n5,6\n", "line 1, column 2: the value is missing"),
        ("1,oops\n3,4\n5,6\n", "line 1, column 2: 'oops'"),
        ("x,y\n1,2\n,4\n5,6\n", "line 3, column 1: the value is missing"),
        ("x,y\n1,2\n3,\n5,6\n7,8", "line 3: 1 cell where other rows have 2"),
        ("x,y\n1,2\n3,four\n5,6\n", "line 3, column 2: 'four' is not a finite number"),
        ("x,y\n1,2\n3,inf\n5,6\n", "line 3, column 2: 'inf' is not a finite number"),
        ("x\ty\n1,234\t2\n3\t4\n", "may mark decimals or thousands"),
        ("x;y\n1,5;2\n3.5;4\n", "another decimal mark"),
        ("height\n1,5\n2,25\n", "two numbers or one with a decimal comma"),
        ("a,1\nb,1,2,3\nc,4,5,6\nd,7,8,9", "line 1: 2 cells where other rows have 4"),
        ('n,x\n"two\nlines",1\nb,2\nc,3', "line 2: a quoted cell must end"),
        ("name,x,y\ns1,<0.01,<0.01\ns2,1,2\ns3,3,4", "line 2, column 2: '<0.01'"),
        ("s1,1,2,\ns2,3,4,5\ns3,3,4,5\ns4,3,4,5", "line 1: 3 cells"),
        ("dye,400,410\na,1.5,2\nb,2.5,3\nc,0.5,1", "may be a header or data"),
        ("x;y\n1.234;987\n2.500;12\n800;1.100", "may mark decimals or thousands"),
        ("1e160,1\n2,3", "outside 1e-100 to 1e"),
        ("0,1\n1.5,-2\n0.25,1.5\n3,4e-3", "--header or --no-header"),
        ("species,2019,2020\na,1,2\nb,3,4", "--header or --no-header"),
        ("mouse,x\n75,1.5\n70,2\n49,3", "--row-names or --no-row-names"),
        ("n,x,y\nctl,n.d.,n.d.\na,1,2\nb,3,4", "line 2, column 2: the value is missing"),
        ("n,x,y\nctl,low,off\na,1,2\nb,3,4", "line 2, column 2: 'low'"),
        ("ctl,low,low\na,1,2\nb,3,4", "line 1, column 2: 'low'"),
        ("s1,,\ns2,1,2\ns3,3,1\ns4,2,5", "line 1"),
        ("name,x,y\n# 1,9,9\ns2,1,2\ns3,3,1", "'# 1' may be a row or a comment"),
        ("x,y,kind\n1.5,2,a\n2.5,3,b", "--columns x,y"),
        ("x,y\nlow,1\n1.5,2\nlow,3", "'low' is not a finite number"),
        ("0,1,2\n1,0,3\n2,3,0", "is a distance matrix.*--read-as points"),
        (b"PK\x03\x04\0\0", "is not text"),
        (npy(np.array([[1, np.nan]])), "row 1, column 2"),
        (npy(np.array([{}])), "not a whole .npy array of numbers"),
    ],
)
def test_bad_tables(content, message):
    with pytest.raises(InputError, match=f"^file.*{message}"):
        read(content)


@pytest.mark.parametrize(
    "content",
    [
        "0 1.5 2\n1.5 0 3\n2 3 0",
        ",a,b,c\na,0,1.5,2\nb,1.5,0,3\nc,2,3,0",
        ",c,a,b\na,2,0,1.5\nb,3,1.5,0\nc,0,2,3",
        "a;b;c\n0;1,5;2\n1,5;0;3\n2;3;0",
        "1,2,3\n0,1.5,2\n1.5,0,3\n2,3,0",
        "1,0,1.5,2\n2,1.5,0,3\n3,2,3,0",
        "    3\nHomo sap  0 1.5 2\nb  1.5 0 3\nc  2 3 0",
        "3\na 0 1.5\n  2\nb 1.5 0\n  3\nc 2 3\n  0",
        "# c\n3,,,\na,0,1.5,2\nb,1.5,0,3\nc,2,3,0",
        ",a,b,c\na,,,\nb,1.5,,\nc,2,3,",
        "3\na\nb 1.5\nc 2 3",
        "3\na 1.5 2\nb 3\nc",
        ",a,b,c\na,0,1.5,2\nb,,0,3\nc,,,0",
        "3 3\nTree0 0 1.5 2\nTree1 1.5 0 3\nTree2 2 3 0",
        "snp-dists 0.8\t11\t12\t13\n11\t0\t1.5\t2\n12\t1.5\t0\t3\n13\t2\t3\t0",
        "a\tb\t1.5\na\tc\t2\nb\tc\t3",
        "from,to,d\n1,2,1.5\n1,3,2\n2,3,3",
        npy(np.array(MATRIX) + 1e-4 * np.eye(3)),
        "3\n1 0 1.5 2\n2 1.5 0 3\n3 2 3 0",
        npy(np.array(MATRIX, np.float32)),
    ],
)
def test_distance_matrices(content):
    for kinds in ("distances", "points distances"):
        matrix = read(content, kinds)
        assert (type(matrix), matrix.values.tolist()) == (Distances, MATRIX)


@pytest.mark.parametrize("content", ["1 .5 .2\n.5 1 .3\n.2 .3 1", "0 1.5 2\n2.5 0 3\n2 3 0"])
def test_a_square_table_that_could_be_either_is_refused(content):
    with pytest.raises(InputError, match="--read-as points"):
        read(content, "points distances")
    assert type(read(content, "points distances", read_as="points")) is Points


def test_options_settle_what_shape_does_not():
    table = "dose,2019,2020\n1,5,6\n2,5,7\n3,6,7"
    assert read(table, row_names=True).rows == ["1", "2", "3"]
    assert read(table, row_names=False).columns == ["dose", "2019", "2020"]
    assert read(table, row_names=True, columns=["2020"]).values.tolist() == [[6], [7], [7]]
    assert len(read("a,2019,2020\nb,1,2", header=False)) == 2
    assert read("shannon_index,ph\n0.7,1\n0.9,2\n0.8,2").columns == ["shannon_index", "ph"]


def test_a_summary_row_is_left_out_only_when_its_values_prove_it(write):
    rows = ["name,x,y,z", "a,1,2,7", "b,2,5,1", "c,4,1,3", "d,1,1,1", "e,3,2,2"]
    proved = ["Total,11,11,14", "Mean,2.2,2.2,2.8", "SD,1.30,1.64,2.49"]
    assert len(read("\n".join([*rows, *proved]))) == 5
    assert len(read("\n".join([*rows, "mean,2.3,2.2,2.8"]))) == 6
    assert (
        len(read("name,x,y\nmin,0.001,0.002\nmax,0.009,0.008\nmid,0.002,0.003\nmean,0.0001,0.0095"))
        == 4
    )
    said = run_cli("-q", "mds", write("t.csv", ["Our data", *rows, *proved])).err
    assert "left out line 1 ('Our data'), line 8 ('Total 11 11 14'), line 9" in said


def test_an_endless_row_is_refused():
    with pytest.raises(InputError, match="over the limit of 32 MB"):
        read(b"1," * (1 << 25))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("0 1 2\n1 0 3", "not square"),
        ("0 1\n2 0", "row 1, column 2.*not symmetric"),
        ("0 -1\n-1 0", "row 1, column 2.*negative"),
        ("0 1\n1 1", "row 2, column 2.*diagonal"),
        ("3\na 0 1 2\nb 1 0\nc 2 3 0", "row b: 2 distances, not 3"),
    ],
)
def test_bad_distance_matrices(content, message):
    with pytest.raises(InputError, match=message):
        read(content, "distances")


@pytest.mark.parametrize("name", ["d.tsv", "d.csv", "d.npy", "d.tsv.gz"])
def test_our_own_matrices_read_back(write, name):
    trees = write("a", [f"=n{i}\t{line}" for i, line in enumerate(random_newick(4, 6))])
    assert run_cli("distance", trees, "-o", name).status == 0
    found = tables.read(Source.matching(name)[0], ["distances"], ReadOptions(), Context())
    assert np.array_equal(found.values, treecli.distance(trees))


@pytest.mark.parametrize(
    "content",
    [
        "x\nx\ny\nz\n",
        "Group\nx\nx\ny\nz\n",
        "tree,group\n3,z\n0,x\n1,x\n2,y\n",
        "Groups of trees\n\n0;x\r\n1;x\r\n2;y\r\n3;z\r\n",
        "1\tx\n2\tx\n3\ty\n4\tz\n",
        "which,kind\n1,x\n3,y\n2,x\n4,z\n",
        "name,age,group\n0,5,x\n1,6,x\n2,7,y\n3,8,z\n",
    ],
)
def test_groups_by_name_or_position(content):
    trees = treecli.read(random_newick(4, 5))
    assert read(content, "labels").of(trees).tolist() == list("xxyz")
    assert read(content, "labels").of(trees[1:]).tolist() == list("xyz")


def test_groups_with_spaces_gaps_and_a_lone_first_member():
    trees = treecli.read(random_newick(4, 5))
    assert read("Group A\nGroup A\nGroup B\nNA\n", "labels").of(trees)[1:].tolist() == [
        "Group A",
        "Group B",
        "-1",
    ]
    assert read("0,out\n1,a\n2,a\n3,a\n", "labels").of(trees).tolist() == ["out", "a", "a", "a"]
    assert Labels(["a", None, "b", "b"]).of(trees).tolist() == ["a", "-1", "b", "b"]
    assert Labels([0.0, -1.0, np.nan, 1.0]).of(trees).tolist() == [0, -1, -1, 1]


def test_groups_that_do_not_match_are_refused():
    trees = treecli.read(random_newick(4, 5))
    with pytest.raises(InputError, match="2 labels for 4 items"):
        read("x\nx\n", "labels").of(trees)
    with pytest.raises(InputError, match="differ only in letter case"):
        read("left\nleft\nLeft\nright\n", "labels")
    with pytest.raises(InputError, match="names p, q, and the input has 0, 1"):
        read("p,x\nq,x\n", "labels").of(trees)
    assert read("0,x\n1,x\n9,y\n", "labels").of(trees).tolist() == ["x", "x", "-1", "-1"]


def test_chosen_rows_keep_their_own_columns():
    points = Points(np.eye(3), list("abc"), list("xyz"), about={"site": np.array([7, 8, 9])})
    assert points[[2, 0]].to_pandas()["site"].to_dict() == {"c": 9, "a": 7}
