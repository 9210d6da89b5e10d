"""Rating files in common formats."""

import bz2
import functools
import gzip
import hashlib
import http.server
import lzma
import threading
import zipfile

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import make_clustered_ratings

import recbandits as rb
from recbandits.data import public
from recbandits.data.items import load_titles
from recbandits.data.ratings import read_ratings

EXPECTED_ROWS = [["007", "Up", 4.5], ["7", "Léon", 1.0], ["7", "Up", 3.0]]
CANONICAL_CSV = "user,item,rating\n007,Up,4.5\n7,Léon,1\n7,Up,3\n"


def read_rows(*args, **options):
    return rb.load_ratings(*args, **options)[["user", "item", "rating"]].to_numpy().tolist()


@pytest.mark.parametrize(
    "content",
    [
        CANONICAL_CSV,
        CANONICAL_CSV.encode("utf-8-sig"),
        CANONICAL_CSV.encode("utf-16"),
        CANONICAL_CSV.encode("cp1252"),
        CANONICAL_CSV.replace("é", "e\u0301"),
        CANONICAL_CSV.replace("\n", "\r"),
        CANONICAL_CSV.replace("\n", "\r\n", 2),
        CANONICAL_CSV.replace(",", " , "),
        CANONICAL_CSV.replace(",", "|"),
        CANONICAL_CSV.replace(",", ";").replace(".", ","),
        "Ratings, as exported\nBy: us\n\n" + CANONICAL_CSV + "\n,,\n",
        "sep=;\n" + CANONICAL_CSV.replace(",", ";"),
        'Stars\tMovie ID\tCustomer_id\tnote\n"4,5"\t"Up"\t007\ta;b\n1\tLéon\t7\t\n3\tUp\t7\t',
        ",userId,movieId,rating\n0,007,Up,4.5\n1,7,Léon,1\n2,7,Up,3\n",
        "007::Up::4.5::978300760\n7::Léon::1::978300761\n7::Up::3::978300762\n",
        "007 Up 4.5\r\n7  Léon 1\n7 Up 3",
        "Our ratings\n\n007;Up;4,5\n7;Léon;1\n7;Up;3\n",
    ],
)
def test_each_variant_is_parsed_as_the_canonical_csv(content, save_file):
    assert read_rows(save_file(content)) == EXPECTED_ROWS


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip", "parquet", "XLSX"])
def test_compressed_and_binary_files(suffix, save_file, tmp_path):
    path = tmp_path / f"ratings.{suffix}"
    table = rb.load_ratings(save_file(CANONICAL_CSV))
    if suffix == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("inside.csv", CANONICAL_CSV)
    elif suffix == "parquet":
        table.to_parquet(path)
    elif suffix == "XLSX":
        with path.open("wb") as file:
            table.to_excel(file, index=False, startrow=2, startcol=1, engine="openpyxl")
    else:
        path.write_bytes(
            {"gz": gzip, "bz2": bz2, "xz": lzma}[suffix].compress(CANONICAL_CSV.encode())
        )
    assert read_rows(path) == EXPECTED_ROWS


@given(
    ids=st.lists(
        st.text("ab07é,;\" '=|\t", min_size=1, max_size=5).map(lambda text: f"x{text}x"),
        min_size=2,
        max_size=8,
    ),
    separator=st.sampled_from(",;\t"),
)
def test_quoted_ids_round_trip(ids, separator, tmp_path_factory):
    table = pd.DataFrame({"user": ids, "item": ids[::-1], "rating": 1.5})
    table.to_csv(path := tmp_path_factory.mktemp("ids") / "r.csv", sep=separator, index=False)
    assert read_rows(path) == table.to_numpy().tolist()


def test_a_dataframe_keeps_its_types_and_is_not_modified():
    table = pd.DataFrame({"UserID": [1, 2], "ISBN": pd.Categorical(["a", "b"]), "score": [3, 4]})
    before = table.copy()
    assert (
        read_rows(table)
        == read_rows(table.set_index(["UserID", "ISBN"]))
        == [[1, "a", 3], [2, "b", 4]]
    )
    assert read_rows(table.pivot(index="UserID", columns="ISBN", values="score")) == read_rows(
        table
    )
    assert table.equals(before)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("user,Up,007\na,1,\nb,2.5,3\n", {}, [["a", "Up", 1], ["b", "Up", 2.5], ["b", "007", 3]]),
        (",a,b\n1,4,5\n", {}, [["1", "a", 4], ["1", "b", 5]]),
        (",10,20\n1,4,\n2,,5\n", {}, [["1", "10", 4], ["2", "20", 5]]),
        ("movie,a,b\nUp,4,\nIt,,5\n", {}, [["a", "Up", 4], ["b", "It", 5]]),
        ("1,99,-3.5,99,99,99\n1,99,99,99,99,2\n", {}, [["1", "2", -3.5], ["2", "5", 2]]),
        ("4,,\n,,5\n", {"wide": True}, [["1", "1", 4], ["2", "3", 5]]),
        ("userID\tartistID\tweight\n2\t51\t13883\n", {}, [["2", "51", 13883]]),
        ("user,item,time\na,b,2024-01-31\n", {}, [["a", "b", 1]]),
        ("user,item,rating\n1,2,\u22122.5\n", {}, [["1", "2", -2.5]]),
        ("1,2\n1,3\n", {}, [["1", "2", 1], ["1", "3", 1]]),
        ("user,item,price\na,b,9\n", {"rating": False}, [["a", "b", 1]]),
        ("who,what,how\n1,2,3\n", {"user": "Who", "item": 1, "rating": "how"}, [["1", "2", 3]]),
        ("5,6,3\n", {"user": 1, "item": 0}, [["6", "5", 3]]),
        ("B00005N7P0,AH2IFH762VY5U,5.0,1005177600\n", {}, [["AH2IFH762VY5U", "B00005N7P0", 5]]),
        ("user,item,Food_Rating,Overall_Rating\na,b,1,2\n", {}, [["a", "b", 2]]),
        ("user;item;plays\na;b;1.234,5\n", {}, [["a", "b", 1234.5]]),
        ("user;item;plays\na;b;1,234\n", {"decimal": "."}, [["a", "b", 1234]]),
        ("user,item,rating\nя,b,1\n".encode("cp1251"), {"encoding": "cp1251"}, [["я", "b", 1]]),
    ],
)
def test_matrices_counts_clicks_and_options(content, options, expected, save_file):
    assert read_rows(save_file(content), **options) == expected


@pytest.mark.parametrize(
    "times", ["2024-01-02 2024-01-31", "02/01/2024 31/01/2024", "1/2/2024 1/31/2024"]
)
def test_dates(times, save_file):
    content = "user,item,date\n" + "".join(f"a,b,{date}\n" for date in times.split())
    assert rb.load_ratings(save_file(content)).time.astype(str).tolist() == [
        "2024-01-02",
        "2024-01-31",
    ]


def test_skipped_rows_are_counted(save_file):
    path = save_file(CANONICAL_CSV + "user,item,rating\n,a,1\nTotal,,9\n8,a,n/a\n8,b,\n8,c,99\n")
    reasons = {"the header again": 1, "no user": 1, "no item": 1, "no rating": 2}
    assert read_ratings(path, missing=99).excluded_counts == reasons | {"a code for not rated": 1}
    with pytest.warns(UserWarning, match="2 with no rating"):
        assert (
            read_rows([path, save_file(CANONICAL_CSV, "more.csv")], missing=99) == 2 * EXPECTED_ROWS
        )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("user,item,rating\n", "no ratings"),
        ("who,what,how\n1,2,3\n", "name it with (user|item)="),
        ("who,what\n1,2\n1,3\n", "name it with (user|item)="),
        ("user,user,item,rating\n1,1,2,3\n", "choose one with user="),
        ("user,item,food rating,service rating\n1,1,2,3\n", "choose one with rating="),
        ("user,item,price\n1,2,3\n", "rating='price'.*rating=False"),
        ("user,item,rating\n1,2,3\n\n1,3,good\n", "row 4 is 'good'"),
        ("user,item,rating\n1,2,inf\n", "row 2 is 'inf'"),
        ("user,item,rating\n1,2,3,5\n", "row 2 has more cells"),
        ("user;item;rating\n1;2;1,234\n", "decimal="),
        ("user;item;rating\n1;2;4,5\n1;3;4.5\n", "row 3 is '4.5'"),
        ("user,item,time\n1,2,01/02/2024\n", "day or its month"),
        ("user,item,time\n1,2,2024-01-31\n1,2,soon\n", "row 3 is 'soon'"),
        ("user,item,rating\n1,2,3\n1,3,5\n1,4,99\n", "missing=99"),
        ("user,a,b,c\nx,0,0,4\ny,5,0,1\n", "missing=0"),
        ("user,a,b,c\nx,-1,-1,4\ny,5,-1,1\n", "missing=-1"),
        ("user,a,b,a\nx,1,2,4\n", "more than one column named 'a'"),
        ("user,item,watched\n1,2,True\n1,3,False\n", "rating='watched'"),
        ("user,track,artist_id\n1,2,3\n", "choose one with item="),
        ('user\titem\n1\t"Heroes\n2\tUp\n3\tsize 12"\n', "quotation mark in row 2.*quoting="),
        ("".join(f"{row},{row % 3},1,4\n" for row in range(20)), "number the rows"),
        (",0,1,2\n0,5,6,1\n1,5,7,2\n2,6,7,3\n", "name it with user="),
        ("1,2,3,4,5\n5,4,3,2,1\n", "wide=True"),
        ("1,2,978300760\n", "looks like times"),
        ("".join(f"{row % 3},{row},4\n" for row in range(100)), "user=1, item=0"),
    ],
)
def test_a_bad_or_ambiguous_file_is_named(content, message, save_file):
    with pytest.raises(ValueError, match=message):
        rb.load_ratings(save_file(content))


def test_a_workbook_with_several_sheets_needs_a_choice(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "r.xlsx") as writer:
        for year in 2023, 2024:
            table = pd.DataFrame({"user": [1], "item": [year]})
            table.to_excel(writer, sheet_name=str(year), index=False)
    assert read_rows(path, sheet="2024") == [["1", "2024", 1]]
    with pytest.raises(ValueError, match="sheet="):
        rb.load_ratings(path)


def test_a_public_set_is_downloaded_once_and_checked(tmp_path, monkeypatch):
    (served_directory := tmp_path / "served/movielens").mkdir(parents=True)
    with zipfile.ZipFile(served_directory / "ml-100k.zip", "w") as archive:
        archive.writestr("ml-100k/u.data", "196\t242\t3\t881250949\n")
        archive.writestr("ml-100k/u.item", "242|Kolya (1996)|24-Jan-1997||0\n")
    handler = functools.partial(
        http.server.SimpleHTTPRequestHandler, directory=served_directory.parent
    )
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("RECBANDITS_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("RECBANDITS_DATA", str(tmp_path / "kept"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        try:
            with pytest.raises(ValueError, match="MD5"):
                rb.load_ratings("movielens-100k")
            with pytest.raises(ValueError, match="cannot download movielens-1m.*404"):
                rb.load_ratings("movielens-1m")
            md5 = hashlib.md5((served_directory / "ml-100k.zip").read_bytes()).hexdigest()
            data_set = public.DATA_SETS["movielens-100k"]._replace(md5=md5)
            monkeypatch.setitem(public.DATA_SETS, "movielens-100k", data_set)
            assert read_rows("movielens-100k") == [["196", "242", 3]]
        finally:
            server.shutdown()
    ratings_path, titles_path = public.download("movielens-100k")
    assert load_titles(titles_path)["242"] == "Kolya (1996)"
    ratings_path.write_text("196\t24")  # truncated during extraction
    assert read_rows("movielens-100k") == [["196", "242", 3]]


LONG_TABLE = make_clustered_ratings(20, 8).astype({"user": str, "item": str})
PIVOT_TABLE = LONG_TABLE.pivot(index="user", columns="item", values="rating")
KEYS = {"index": "user", "columns": "item"}


@pytest.mark.filterwarnings("ignore:rows were set aside.*a total")
@pytest.mark.parametrize(
    ("table", "save_options", "options"),
    [
        (LONG_TABLE.pivot_table("rating", **KEYS, aggfunc="sum", margins=True), {}, {}),
        (LONG_TABLE.pivot_table(["rating"], **KEYS), {}, {}),
        (PIVOT_TABLE.T, {}, {}),
        (PIVOT_TABLE.rename_axis("respondent"), {}, {"wide": True}),
        (PIVOT_TABLE.rename_axis("respondent"), {}, {"wide": True, "user": "respondent"}),
        (
            LONG_TABLE.assign(imdb_rating=LONG_TABLE["item"]).rename(columns={"rating": "plays"}),
            {},
            {},
        ),
        (
            LONG_TABLE.rename(columns={"rating": "my_rating"}).assign(rating=LONG_TABLE["item"]),
            {},
            {},
        ),
        (LONG_TABLE.assign(account_id=1), {"index": False}, {}),
    ],
)
@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_tables_as_pandas_saves_them(table, save_options, options, suffix, tmp_path):
    (table.to_csv if suffix == "csv" else table.to_excel)(
        path := tmp_path / f"t.{suffix}", **save_options
    )
    assert sorted(read_rows(path, **options)) == sorted(LONG_TABLE.to_numpy().tolist())


def test_ids_in_two_styles_are_not_mixed(save_file):
    with pytest.raises(ValueError, match="cannot be joined"):
        rb.load_ratings([save_file("1,2,3\n"), save_file("1.0,2.0,3\n", "more.csv")])
    with pytest.raises(ValueError, match="both as text and as numbers"):
        rb.load_ratings(pd.DataFrame({"user": [7, "7"], "item": [1, 2]}))


def test_a_code_that_was_declared_real_stays_real(tmp_path):
    table = make_clustered_ratings().assign(rating=lambda frame: frame.rating.round().clip(1, 5))
    table.loc[0, "rating"] = 99
    ratings = rb.load_ratings(table, missing=())
    rb.Recommender.fit(ratings)
    ratings.to_parquet(path := tmp_path / "ratings.parquet")
    assert rb.load_ratings(path).rating.max() == 99
    for unchecked, code in (table, 99), (ratings.replace({"rating": {99: -99}}), -99):
        with pytest.raises(ValueError, match=f"missing={code}"):
            rb.Recommender.fit(unchecked)


def test_only_a_last_row_with_a_name_of_its_own_is_a_total(save_file):
    assert read_rows(save_file(CANONICAL_CSV + "total,a,1\ntotal,b,2\n"))[3:] == [
        ["total", "a", 1],
        ["total", "b", 2],
    ]
    titles = load_titles(save_file("id,title\nTotal,A film\nb,Another\nGRAND TOTAL,2\n"))
    assert titles.to_dict() == {"Total": "A film", "b": "Another"}
