"""Ambiguous tables: each is parsed correctly, or raises an error that names the option."""

import gzip
import io
import json
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import recbandits as rb
from recbandits.data.ratings import read_ratings

pytestmark = pytest.mark.filterwarnings("ignore:rows were set aside")


def make_star_ratings(row_count=600):
    """Twenty users, and ratings from 1 to 5 of which a tenth are 1."""
    index = np.arange(row_count)
    stars = np.resize([1, 2, 3, 3, 3, 4, 4, 4, 5, 5], row_count) * 1.0
    rng = np.random.default_rng(0)
    return pd.DataFrame({"user": index // 30, "item": index % 30, "rating": rng.permutation(stars)})


def read_rows(source, **options):
    return rb.load_ratings(source, **options)[["user", "item", "rating"]].to_numpy().tolist()


def get_expected_rows(table):
    return table.astype({"user": str, "item": str}).to_numpy().tolist()


@pytest.mark.parametrize("separator", [",", "\t", ";"])
def test_an_unmatched_quotation_mark_drops_no_row(separator, save_file):
    table = make_star_ratings()
    notes = pd.Series("fine", table.index)
    notes[[3, 400]] = '"Superb', 'on a 27" screen'
    lines = table.assign(note=notes).astype(str).agg(separator.join, axis="columns")
    path = save_file("\n".join([separator.join([*table, "note"]), *lines]))
    assert read_rows(path) == get_expected_rows(table)


def test_a_quoted_cell_may_span_lines_unless_they_look_like_rows(save_file):
    review = 'user,item,rating,note\n1,2,3,"Good, I think.\nLong, slow, dull, odd."\n4,5,1,ok\n'
    assert read_rows(save_file(review)) == [["1", "2", 3], ["4", "5", 1]]
    path = save_file('user,item,rating,note\n1,2,3,"Good\n4,5,1,ok\n6,7,2,size 12"\n')
    with pytest.raises(ValueError, match="row 2.*quoting=False.*quoting=True"):
        read_rows(path)
    assert len(read_rows(path, quoting=False)) == 3
    assert len(read_rows(path, quoting=True)) == 1


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (['"Fats" Waller', "Up"], ['"Fats" Waller', "Up"]),
        (['"Lost"', "Lost"], ['"Lost"', "Lost"]),
        (['"Lost"', '"Up"'], ["Lost", "Up"]),
        (['"""Fats"" Waller"', "Up"], ['"Fats" Waller', "Up"]),
    ],
)
def test_quotation_marks_in_a_tab_file(cells, expected, save_file):
    content = "user\titem\n" + "".join(f"1\t{cell}\n" for cell in cells)
    assert rb.load_ratings(save_file(content))["item"].tolist() == expected


def test_merged_cells_belong_to_every_row_that_they_span(tmp_path):
    table = make_star_ratings()
    table.set_index(["user", "item"]).to_excel(path := tmp_path / "merged.xlsx")
    assert read_rows(path) == get_expected_rows(table)
    with zipfile.ZipFile(archive_path := tmp_path / "merged.zip", "w") as archive:
        archive.write(path, "inner/merged.xlsx")
    assert read_rows(archive_path) == get_expected_rows(table)

    pd.read_excel(path, dtype=str, engine="openpyxl").to_csv(
        path := tmp_path / "exported.csv", index=False
    )
    with pytest.raises(ValueError, match="fill_ids=True"):
        read_rows(path)
    assert read_rows(path, fill_ids=True) == get_expected_rows(table)
    assert len(read_rows(path, fill_ids=False)) == 20


@pytest.mark.parametrize(
    "content",
    [
        "user_id:token\titem_id:token\trating:float\ttimestamp:float\nu1\t007\t4\t1\n",
        '{"reviewerID": "u1", "asin": "007", "overall": 4.0, "reviewerName": "A", "style": {}}\n\n',
        '{"user_id": "u1", "asin": "007", "parent_asin": "p", "title": "Good", "rating": 4}',
        '[{"review_id": "r", "user_id": "u1", "business_id": "007", "stars": 4, "useful": 0}]',
    ],
)
def test_published_formats(content, save_file):
    assert read_rows(save_file(content)) == [["u1", "007", 4]]


def test_a_truncated_json_line_is_named(save_file):
    with pytest.raises(ValueError, match="row 2 is not a JSON object"):
        read_rows(save_file('{"user": 1, "item": 2}\n{"user": 1, "it'))


def test_an_unnamed_column_is_skipped_on_request(save_file):
    path = save_file("who,what,hours,\n1,2,30,1\n1,3,4.5,\n")
    expected = [["1", "2", 30], ["1", "3", 4.5]]
    assert read_rows(path, user=0, item=1, rating=2) == expected
    path = save_file("user,item,rating\n1,2,30,1\n1,3,4.5\n")
    with pytest.raises(ValueError, match="more cells.*ignore_columns=3"):
        read_rows(path, user=0, item=1, rating=2)
    assert read_rows(path, ignore_columns=3) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1,2,3\n1,3,4\nuser,item,rating\n2,2,5\n", "row 1 looks like data"),
        ("user,item\n1,2\nitem,user\n3,4\n", "row 3 is another header"),
        ("0,1,2\n5,6,3\n", "header=True.*header=False"),
        ("guest,101,5\n7,101,4\n8,102,3\n", "header=True.*header=False"),
        ("email,url\nann,home\nbob,home\n", "header=True.*header=False"),
        ("user,artist,track_name,plays\n1,A,X,5\n1,A,Y,3\n", "choose one with item="),
        ("user,item,plays\nann,Up,3\nann,Total,3\n", r"missing_ids=\['Total'\]"),
        ("user,item,0\n1,2,3\n1,3,4\n", "rating=2 if"),
        ("[1, 101]\n[2, 102]\n", "an object for each row"),
        ("5,6,3\n5,7,3,5\n5,8,4\n", "row 2, have a column 3"),
        ("user,item,rating\n" + "1,2,3\n" * 200 + "1,2,3,5\n", "row 202 has more cells"),
        ("user,item\nann,Up\nNA,It\n", r"missing_ids=\['NA'\].*missing_ids=\(\)"),
        ("user,item\n1,9.78031E+12\n1,9.78032E+12\n", "rounded to floating point"),
    ],
)
def test_rows_and_ids_that_could_be_lost_are_refused(content, message, save_file):
    with pytest.raises(ValueError, match=message):
        read_rows(save_file(content))


def test_the_header_option_disambiguates_the_first_row(save_file):
    path = save_file("0,1,2\n5,6,3\n")
    assert read_rows(path, header=True) == [["5", "6", 3]]
    assert read_rows(path, header=False) == [["0", "1", 2], ["5", "6", 3]]
    assert read_rows(save_file("wer,was\nann,Up\n"), header=True, user=0, item=1) == [
        ["ann", "Up", 1]
    ]


@pytest.mark.parametrize("word", ["NULL", "NA", "\\N", "nan"])
def test_rows_with_null_id_markers_are_skipped(word, save_file):
    path = save_file(f"user,item,rating\nu1,7,4\n{word},7,5\nu2,{word},5\n")
    reading = read_ratings(path)
    assert reading.excluded_counts == {"no user": 1, "no item": 1}
    assert reading.ratings.user.tolist() == ["u1"]
    kept = rb.load_ratings(path, missing_ids=())
    assert rb.load_ratings(kept).user.tolist() == ["u1", word, "u2"]


def test_long_integers_stay_exact(save_file, tmp_path):
    large_ids = [2**62 + 1, None, 2**62 + 2]
    columns = {"user": pa.array(large_ids), "item": [1, 2, 3], "time": pa.array(large_ids[::-1])}
    parquet.write_table(pa.table(columns), path := tmp_path / "r.parquet")
    actual = rb.load_ratings(path)
    assert actual.user.tolist() == actual.time.tolist()[::-1] == [2**62 + 1, 2**62 + 2]
    assert actual.user.dtype == np.int64

    lines = [json.dumps({"user": user, "item": 1}) for user in large_ids]
    assert rb.load_ratings(save_file("\n".join(lines))).user.tolist() == [
        str(n) for n in large_ids[::2]
    ]
    times = rb.load_ratings(
        save_file(f"user,item,time\n1,1,{large_ids[2]}\n2,1,\n3,1,{large_ids[0]}\n")
    ).time
    assert times.dropna().tolist() == large_ids[::-2]


def test_ids_that_floats_have_merged_are_refused(tmp_path):
    table = pd.DataFrame({"user": [2**60 + 1, 2**60 + 2], "item": [1, 2]})
    table.to_excel(path := tmp_path / "r.xlsx", index=False)
    for source in path, table.astype(float):
        with pytest.raises(ValueError, match="user ids.*rounded"):
            rb.load_ratings(source)
    assert read_rows(pd.DataFrame({"user": ["1e+05"], "item": [1]})) == [["1e+05", 1, 1]]


def test_one_id_in_two_encodings_is_one_id(save_file):
    content = "user,item\n1,Amélie\n2,Amélie\n".encode() + "3,Amélie\n".encode("cp1252")
    assert rb.load_ratings(save_file(content))["item"].tolist() == ["Amélie"] * 3


@pytest.mark.parametrize(
    ("codes", "share"),
    [([-1], 0.2), ([0], 0.5), ([9], 0.05), ([450], 0.002), ([98, 99], 0.02), ([-99, 0, 999], 0.9)],
)
def test_undeclared_missing_value_codes_are_rejected(codes, share):
    table = make_star_ratings()
    coded_count = int(share * len(table))
    table.loc[: coded_count - 1, "rating"] = np.resize(codes, coded_count)
    with pytest.raises(ValueError, match="missing=" + r"\[?" + ", ".join(map(str, codes))):
        rb.load_ratings(table)
    assert read_rows(table, missing=codes) == table[coded_count:].to_numpy().tolist()
    assert len(rb.load_ratings(rb.load_ratings(table, missing=()))) == len(table)
    if len(codes) > 1:
        with pytest.raises(ValueError, match="real="):
            rb.load_ratings(table, missing=codes[0])
        assert codes[1] in set(rb.load_ratings(table, missing=codes[0], real=codes[1:]).rating)


@pytest.mark.parametrize(
    "draw_ratings",
    [
        lambda rng: rng.integers(0, 11, 600),
        lambda rng: rng.integers(-2, 3, 600),
        lambda rng: rng.choice([-1, 1], 600),
        lambda rng: rng.uniform(-10, 10, 600).round(2),
        lambda rng: rng.geometric(0.4, 600) - 1,
        lambda rng: rng.lognormal(1, 2, 600).round(),
        lambda rng: rng.binomial(10, 0.7, 600) / 2,
    ],
)
def test_ordinary_scales_and_counts_raise_no_error(draw_ratings):
    for seed in range(10):
        table = make_star_ratings().assign(rating=draw_ratings(np.random.default_rng(seed)))
        assert rb.load_ratings(table).rating.tolist() == table.rating.tolist()


def test_a_pivot_table_filled_with_zeros_needs_the_missing_option():
    table = make_star_ratings().sample(frac=0.8, random_state=0)
    pivot = table.pivot_table(index="user", columns="item", values="rating", fill_value=0)
    with pytest.raises(ValueError, match="missing=0"):
        rb.load_ratings(pivot)
    assert sorted(read_rows(pivot, missing=0)) == sorted(table.to_numpy().tolist())


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("opinion", ["awful", "bad", "poor", "fair", "good", "great", "superb"]),
        ("outcome", [f"{stars} of 7" for stars in range(1, 8)]),
        ("repaid", [0, 1, 1, 0, 0, 1, 0]),
    ],
)
def test_a_possible_rating_column_is_never_ignored(name, values):
    table = make_star_ratings()[["user", "item"]].assign(**{name: np.resize(values, 600)})
    with pytest.raises(ValueError, match=f"rating='{name}'.*rating=False"):
        rb.load_ratings(table)


def test_a_click_log_may_have_id_and_attribute_columns():
    table = make_star_ratings()[["user", "item"]]
    table = table.assign(session_id=np.arange(600) // 7, country=table.user.map("c{}".format))
    assert set(rb.load_ratings(table).rating) == {1}


def test_rating_map_converts_labels_to_numbers(save_file):
    path = save_file("user,item,event\n1,2,view\n1,3,Purchase\n2,3,cart \n")
    with pytest.raises(ValueError, match=r"rating_map=\{'view': 1, 'Purchase': 2, 'cart': 3\}"):
        read_rows(path)
    ratings = rb.load_ratings(path, rating_map={"view": 1, "cart": 2, "purchase": 5})
    assert ratings.rating.tolist() == [1, 5, 2]
    with pytest.raises(ValueError, match="row 4 is 'cart'"):
        read_rows(path, rating_map={"view": 1, "purchase": 5})
    emoji_path = save_file("user,Up,It\nann,👍,👎\n")
    expected = [["ann", "Up", 1], ["ann", "It", 0]]
    assert read_rows(emoji_path, wide=True, rating_map={"👍": 1, "👎": 0}) == expected


def test_columns_about_the_user_are_not_items(save_file):
    table = make_star_ratings()
    matrix = table.pivot(index="user", columns="item", values="rating").add_prefix("film ")
    matrix.insert(0, "age", 20 + np.arange(20))
    with pytest.raises(ValueError, match=r"ignore_columns=\['age'\]"):
        read_rows(save_file(matrix.to_csv()))
    matrix.insert(0, "city", "Oslo")
    ratings = rb.load_ratings(save_file(matrix.to_csv()), ignore_columns=["city", "age"])
    assert ratings.rating.tolist() == table.rating.tolist()


def test_files_on_two_scales_are_not_joined():
    stars = make_star_ratings()
    assert len(rb.load_ratings([stars[:40], stars[40:]])) == 600
    for factor in 2, 20:
        with pytest.raises(ValueError, match=f"{factor} to {5 * factor}") as error:
            rb.load_ratings([stars, stars.assign(rating=factor * stars.rating)])
        assert "1 to 5" in str(error.value)


def test_one_error_names_every_problem(save_file):
    path = save_file("kunde,item,rating,date\n1,2,3,01/02/2024\n1,3,5,\n1,4,99,\n")
    with pytest.raises(ValueError, match="(?s)3 problems.*user=.*missing=99.*time=False"):
        read_rows(path)


@pytest.mark.parametrize(
    "options", [{"missing": "none"}, {"encoding": 8}, {"wide": "yes"}, {"rating_map": ["view"]}]
)
def test_an_option_of_the_wrong_type_is_named(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        rb.load_ratings(make_star_ratings(), **options)


@pytest.mark.parametrize("load_file", [rb.load_ratings, rb.load_impressions, rb.Recommender.load])
def test_a_file_object_is_not_a_path(load_file):
    with pytest.raises(ValueError, match="path, not StringIO"):
        load_file(io.StringIO("user,item\n1,2\n"))


@pytest.mark.parametrize("row", [b"12345678,87654321,4.5\n", b"1," * 999 + b"1\n"])
def test_a_file_beyond_the_memory_limit_is_refused_even_if_compressed(row, save_file, monkeypatch):
    monkeypatch.setattr(
        "recbandits._validation.CGROUP_LIMIT_PATHS", [save_file("140000000\n", "memory.max")]
    )
    size = 24_000_000 if len(row) < 100 else 6_000_000
    path = save_file(gzip.compress(row * (size // len(row)), 1), "ratings.csv.gz")
    with pytest.raises(ValueError, match="limit here is 0.1 GB"):
        rb.load_ratings(path)


def test_tables_as_pandas_and_r_reshape_them(save_file):
    table = make_star_ratings()
    matrix = table.pivot(index="user", columns="item", values="rating")
    for source in (
        table.convert_dtypes(dtype_backend="pyarrow"),
        table.pivot_table(["rating"], "user", "item"),
        table.groupby(["user", "item"]).agg({"rating": ["mean"]}).reset_index(),
        save_file(table.to_csv(sep=" ", index_label=False), "write_table.txt"),
        save_file(matrix.to_csv(sep="\t", index_label=False), "write_matrix.txt"),
        save_file(matrix.reset_index().to_csv(), "numbered.csv"),
    ):
        assert np.array_equal(np.array(read_rows(source), float), table)
    with pytest.raises(ValueError, match="rating mean"):
        read_rows(table.groupby(["user", "item"]).agg({"rating": ["mean", "count"]}))
    with pytest.raises(ValueError, match="header=True"):
        read_rows(save_file(matrix.to_csv(index=False)), wide=True)


def test_an_average_is_not_the_users_own_rating():
    table = make_star_ratings().rename(columns={"rating": "vote"})
    table["imdb_rating"] = table["item"] / 3
    with pytest.raises(ValueError, match="rating='vote'"):
        rb.load_ratings(table)
    assert set(rb.load_ratings(table.drop(columns="vote")).rating) == {1}
