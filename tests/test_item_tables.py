"""Titles and vectors in common file formats."""

import json

import numpy as np
import pandas as pd
import pytest

from recbandits.data.items import load_titles, load_vectors

ITEM_IDS = ["up", "it", "her", "jaws"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('1::"Up", at last::Comedy\n02::It::Horror\n', {"1": '"Up", at last', "02": "It"}),
        ("genres,title,movieId\nDrama,Up,1\n", {"1": "Up"}),
        ("B01,Lamp\nB02,Lamp 2\n", {"B01": "Lamp", "B02": "Lamp 2"}),
        ("movie,movieId\nUp,1\n", {"1": "Up"}),
        ("track_id,artist_name,track_name\n1,A,X\n2,A,Y\n", {"1": "X", "2": "Y"}),
        ("id,year,name\n1,2009,Up\n", {"1": "Up"}),
        (",movieId,title\n0,7,Up\n", {"7": "Up"}),
        ("1,2009,Up\n2,2017,1922\n", {"1": "Up", "2": "1922"}),
        ('id\ttitle\n1\t"Up\n2\tIt\n3\t12" Mix\n', {"1": '"Up', "2": "It", "3": '12" Mix'}),
        ('{"asin": "B1", "title": "Up"}\n', {"B1": "Up"}),
    ],
)
def test_titles_are_read_by_id(content, expected, save_file):
    assert load_titles(save_file(content)).to_dict() == expected


@pytest.mark.parametrize(
    "content", ["id,title\n1,Monsters, Inc.\n2,Up\n", "1,2001,Monsters, Inc.\n2,2009,Up\n"]
)
def test_a_title_with_an_unquoted_comma_is_rejected(content, save_file):
    with pytest.raises(ValueError, match="more cells.*'Inc.'"):
        load_titles(save_file(content))


@pytest.mark.parametrize(
    ("encoding", "titles"),
    [
        ("cp1252", ["Amélie", "Crème brûlée", "El niño"]),
        ("cp1252", ["A naïve plan"]),
        ("cp1250", ["Popiół i diament", "Nóż w wodzie"]),
        ("cp1251", ["Брат", "Ирония судьбы"]),
        ("gbk", ["霸王别姬", "活着"]),
        ("shift_jis", ["七人の侍", "となりのトトロ"]),
        ("utf-16-le", ["Amélie"]),
    ],
)
@pytest.mark.parametrize("ascii_row_count", [0, 5000])
def test_non_ascii_characters_are_decoded_in_any_row(encoding, titles, ascii_row_count, save_file):
    expected = ["Up"] * ascii_row_count + titles
    content = pd.Series(expected, name="title").rename_axis("id").to_csv().encode(encoding)
    assert load_titles(save_file(content)).tolist() == expected


@pytest.mark.parametrize(
    "content", ["item;x;y\n007;0,5;1\n7;2;3\n", ",0,1\n007,.5,1\n7,2,3\n", "007 .5 1\n7 2 3\n"]
)
def test_vectors_keep_their_ids_as_text(content, save_file):
    vectors = load_vectors(save_file(content))
    assert vectors.index.tolist() == ["007", "7"]
    assert np.array_equal(vectors, [[0.5, 1], [2, 3]])


@pytest.mark.parametrize("dimension", [3, 40])
@pytest.mark.parametrize("form", ["slug", "word2vec", "titles", "lists", "json", "parquet"])
def test_common_vector_formats(form, dimension, rng, save_file):
    vectors = pd.DataFrame(rng.normal(size=(4, dimension)), ITEM_IDS)
    lists = pd.DataFrame({"key": ITEM_IDS, "embedding": vectors.to_numpy().tolist()})
    content = {
        "slug": vectors.rename_axis("slug").to_csv(),
        "word2vec": f"4 {dimension}\n" + vectors.to_csv(sep=" ", header=False),
        "titles": vectors.rename_axis("item").assign(title="A film").to_csv(),
        "lists": lists.to_parquet(),
        "json": "\n".join(map(json.dumps, lists.to_dict("records"))),
        "parquet": vectors.add_prefix("x").to_parquet(),
    }[form]
    actual = load_vectors(
        save_file(content, "v.parquet" if isinstance(content, bytes) else "v.txt")
    )
    assert actual.index.tolist() == ITEM_IDS
    assert actual.to_numpy() == pytest.approx(vectors.to_numpy(), rel=1e-12)


@pytest.mark.parametrize(
    ("column", "expected_ids"),
    [("tmdbId", [5, 1, 2]), ("movie", [5, 1, 2]), ("sales_rank", [0, 1, 2])],
)
def test_row_numbers_are_replaced_only_by_a_column_named_as_ids(column, expected_ids, save_file):
    table = pd.DataFrame({column: [5, 1, 2], "x": [0.5, 1, 2], "category_id": [3, 3, 4]})
    for source in table, save_file(table.to_csv()):
        vectors = load_vectors(source)
        assert list(map(int, vectors.index)) == expected_ids
        assert vectors[["x", "category_id"]].to_numpy().tolist() == [[0.5, 3], [1, 3], [2, 4]]


def test_a_parquet_file_without_an_index_has_its_ids_first(save_file):
    content = pd.DataFrame({"pk": [5, 1, 2], "x": [0.5, 1, 2]}).to_parquet(index=False)
    assert load_vectors(save_file(content, "v.parquet")).x.to_dict() == {5: 0.5, 1: 1, 2: 2}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("item,x,y\n1,2,3\n7,2,\n", "item '7' has a number missing"),
        ("item,x,genre\n1,2,Drama\n", "'genre' in row 2 is 'Drama'"),
        (",0,1\n0,5,.5\n1,1,.1\n2,2,.2\n", "row numbers, or the integers in column 0"),
        ("0.1 0.2 0.3\n0.4 0.5 0.6\n", "must hold the items' ids"),
        ("item,x\n1,2\n1,3\n", "more than one row"),
    ],
)
def test_bad_vectors_are_named(content, message, save_file):
    with pytest.raises(ValueError, match=message):
        load_vectors(save_file(content))


@pytest.mark.parametrize("id_name", ["movie", "tmdbId", "parent_asin"])
def test_leftover_row_labels_are_neither_ids_nor_coordinates(id_name, save_file):
    table = pd.DataFrame({id_name: [10, 20, 30], "title": ["Up", "It", "Her"], "x": [0.5, 1, 2]})
    numbered_from_one = table.set_axis([1, 2, 3])
    for frame in table.sort_values("title"), table[1:], numbered_from_one, table.reset_index():
        expected = frame.set_index(id_name)
        for source in frame, save_file(frame.to_csv()):
            assert load_titles(source).rename(int).to_dict() == expected.title.to_dict()
            assert load_vectors(source).rename(int).to_dict() == expected[["x"]].to_dict()


def test_ids_that_pandas_or_r_moved_out_of_the_index(save_file):
    vectors = pd.DataFrame({"V1": [0.1, 0.4], "V2": [0.2, 0.5], "V3": [0.3, 0.6]}, [10, 20])
    for source in (
        vectors.reset_index(),
        pd.read_csv(save_file(vectors.to_csv())),
        save_file(vectors.to_csv(sep=" ", index_label=False), "write_table.txt"),
    ):
        assert load_vectors(source).rename(int).to_dict() == vectors.to_dict()
