"""Public data sets, by name."""

import os
import zipfile
from pathlib import Path
from typing import NamedTuple

from recbandits._system.atomic import replace_file
from recbandits._validation import validate_choice, validate_path

PUBLISHER = "https://files.grouplens.org/datasets/"


class DataSet(NamedTuple):
    """An archive under the publisher's address, and the files that we read in it."""

    archive: str
    md5: str
    ratings: str
    titles: str


DATA_SETS = {
    "movielens-100k": DataSet(
        "movielens/ml-100k.zip", "0e33842e24a9c977be4e0107933c0723", "u.data", "u.item"
    ),
    "movielens-1m": DataSet(
        "movielens/ml-1m.zip", "c4d9eecfca2ab87c1945afe126590906", "ratings.dat", "movies.dat"
    ),
    "lastfm-2k": DataSet(
        "hetrec2011/hetrec2011-lastfm-2k.zip",
        "296d61afe4e8632b173fc2dd3be20ce2",
        "user_artists.dat",
        "artists.dat",
    ),
}


def download(name: str) -> tuple[Path, Path]:
    """The paths of a data set's ratings and titles. It is fetched once, and its checksum tested.

    The environment variables RECBANDITS_DATA and RECBANDITS_MIRROR replace the directory that it is
    kept in and the publisher's address.
    """
    import pooch

    dataset = DATA_SETS[validate_choice("a data set", name, DATA_SETS)]
    url = os.environ.get("RECBANDITS_MIRROR", PUBLISHER).rstrip("/") + "/" + dataset.archive
    cache_directory = os.environ.get("RECBANDITS_DATA") or pooch.os_cache("recbandits")
    try:
        archive_path = pooch.retrieve(url, f"md5:{dataset.md5}", f"{name}.zip", cache_directory)
    except (OSError, ValueError) as error:
        raise ValueError(f"cannot download {name} from {url}: {error}") from None
    return _extract(archive_path, dataset.ratings), _extract(archive_path, dataset.titles)


def resolve_source(source: str | Path) -> str:
    """Return a file's absolute path, or a public set's name, for use from another directory."""
    path = validate_path("a file", source)
    if path.exists():
        return str(path.resolve())
    if str(source) not in DATA_SETS:
        raise ValueError(
            f"cannot read {source}: there is no file of that name, "
            f"and the public sets are {', '.join(DATA_SETS)}"
        )
    return str(source)


def _extract(archive_path: str, file_name: str) -> Path:
    """The checksum covers only the archive, so an earlier copy is compared with its member."""
    with zipfile.ZipFile(archive_path) as archive:
        member = next(name for name in archive.namelist() if Path(name).name == file_name)
        content = archive.read(member)
    path = Path(archive_path).with_suffix("") / file_name
    if not path.is_file() or path.read_bytes() != content:
        replace_file(path, content)
    return path
