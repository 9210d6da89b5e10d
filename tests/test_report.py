"""The page that `recbandits report` writes."""

import csv
import subprocess

import pandas as pd
import pytest
from bs4 import BeautifulSoup
from support import make_clustered_ratings

from recbandits.book.cli import main


def test_the_report_is_one_page_and_escapes_input_text(tmp_path):
    ratings = make_clustered_ratings()
    ratings["user"] = ratings.user.map("{:03}".format)
    ratings["title"] = ratings["item"].map('=1+{}<script src="x"></script> $a$'.format)
    ratings.rename(columns={"rating": "<b>how"}).to_csv(path := tmp_path / "<i> 'a'.csv", sep=";")
    main(["report", str(path), "--rating", "<b>how", "--out", str(tmp_path), "--jobs", "1"])

    page = BeautifulSoup((tmp_path / "report.html").read_text("utf-8"), "html.parser")
    assert "It beats a list of the most liked" in page.blockquote.text
    assert not page.select("script, link, b, i, [href]")
    assert [element["src"][:15] for element in page.select("[src]")] == ["data:image/png;"]
    assert all(text in page.text for text in ('<script src="x">', "<b>how", "<i> 'a'.csv"))
    picks, users = (
        pd.read_csv(tmp_path / f"report_{table_name}.csv", dtype=str)
        for table_name in ("first_picks", "regret_by_user")
    )
    assert picks.stack().str.startswith("'=1+").all()
    assert "'008" in users.user.tolist()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("user,item,price\n1,2,3\n", "^recbandits: no column.*--rating 'price'.*--rating none"),
        ("user,item,rating\n1,2,3\n", "^recbandits: there is too little"),
        (None, "there is no file"),
    ],
)
def test_a_bad_file_leaves_the_last_report(content, message, tmp_path):
    (page := tmp_path / "page.html").write_text("the last one")
    if content:
        (tmp_path / "ratings.csv").write_text(content)
    with pytest.raises(SystemExit, match=message):
        main(["report", str(tmp_path / "ratings.csv"), "--out", str(page)])
    assert page.read_text() == "the last one"


def test_every_problem_is_named_before_a_kernel_starts(tmp_path, monkeypatch):
    monkeypatch.delattr("recbandits.book._report.execute_chapter")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "r.csv").write_text("kunde,item,rating\n1,2,3\n1,3,5\n1,4,-1\n1,5,4\n")
    (tmp_path / "t.csv").write_text("id,title\n2,Up\n2,It\n")
    with pytest.raises(SystemExit, match="(?s)3 problems.*--user.*--missing=-1.*--titles: item"):
        main(["report", "r.csv", "--titles", "t.csv"])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["r.csv", "t.csv"]


def test_options_apply_to_the_page_and_git_ignores_user_ids(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    subprocess.run(["git", "init", "-q"], check=True)
    ratings = make_clustered_ratings(40, 20)
    ratings["user"] = ratings.user.map("secret{};=1+1".format)
    ratings["rating"] = ratings.rating.map({1: "no", 2: "no", 4: "yes", 5: "yes"})
    ratings.to_csv("r.csv", index=False)
    titles = pd.Series([f"Ταινία;={item}" for item in range(20)], name="title").rename_axis("id")
    titles.to_csv("t.csv", encoding="cp1253")
    options = "--titles t.csv --encoding cp1253 --rating-map no=0,yes=1 --seed 3 --jobs 1"
    main(["report", "r.csv", "--out", "~/out", *options.split()])

    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "Ταινία" in page
    assert "seed=3" in page
    for path in tmp_path.glob("out/*.csv"):
        rows = csv.reader(path.read_text("utf-8-sig").splitlines(), delimiter=";")
        assert not [cell for row in rows for cell in row if cell.startswith("=")], path.name
    users = pd.read_csv("out/report_regret_by_user.csv").user
    assert set(users) <= set(ratings.user)
    subprocess.run(["git", "add", "out"], check=True)
    assert not subprocess.run(["git", "grep", "--cached", "secret"], capture_output=True).stdout
