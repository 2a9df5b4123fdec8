"""One list of names, saved in the ways that people save it."""

import unicodedata

import pytest

from bigram import CountsModel, read_names

NAMES = ["renée", "jean-luc", "o'hara", "lou ann", "st. clair", "björn", "ada"]
TITLED = [name.title() for name in NAMES]


def table(pattern, top="", bottom=""):
    rows = (pattern.format(name=name, n=n) + "\r\n" for n, name in enumerate(TITLED, start=1))
    return top + "".join(rows) + bottom


@pytest.fixture
def read(tmp_path):
    def write_and_read(filename, content, **options):
        path = tmp_path / filename
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_names(path, **options)

    return write_and_read


@pytest.mark.parametrize(
    ("filename", "content", "options"),
    [
        ("clean.txt", "\n".join(NAMES), {}),
        ("old-mac", "\r".join(NAMES), {}),
        ("notepad.txt", table("{name}").encode("utf-8-sig"), {}),
        ("powershell.txt", table("{name}").encode("utf-16"), {}),
        ("decomposed.txt", unicodedata.normalize("NFD", table("{name}")), {}),
        ("loose.txt", table("  {name}\t\n \n").upper(), {}),
        ("word.txt", table("{name}").replace("'", "’").replace(" ", "\xa0 "), {}),
        ("western.txt", table("{name}").encode("cp1252"), {"encoding": "cp1252"}),
        ("western.txt", table("{name}").encode("cp1252"), {"encoding": "latin-1"}),
        ("sheet.csv", table("{n};{name};1,5", "\ufeffRank;Name;Share\n", ";;\n"), {}),
        ("titled.csv", table("{n},{name},9", "Names, by rank,\n,,\nrank,name,births\n"), {}),
        ("titled.txt", table("{n}\t{name}", "Popular names\n\nrank\tname\n"), {}),
        ("quoted.csv", table('"{name}", "a, b"', '"name", "note"\n'), {}),
        ("years.csv", table("{name},3,4", "name,2016,2017\n"), {}),
        ("twice.csv", table("{name},{n}", "name,n\n", "name,n\n"), {}),
        ("one.csv", table("{name}"), {}),
        ("pandas.csv", table("{n},{name}", ",name\n"), {}),
        ("series.csv", table("{n},{name}", ",0\n"), {"column": 2}),
        ("r.csv", table('"{n}","{name}"', '"","name"\n'), {}),
        ("ons.csv", table("{name},{n}", "name,n\n", "Total,28\nSource: a register\n"), {}),
        ("sexes.txt", table("{name},F", "Baby names\nfirst name,sex\n"), {"column": 1}),
        ("ssa.txt", table("{name},F,{n}").replace("F,1", "F,some"), {"column": 1}),
        ("ssa.txt", table("{name},F,{n}").replace(",F,1", "").replace(",F,7", ""), {"column": 1}),
        ("one.csv", table("{name}", "First name\n"), {}),
        ("sheet.tsv", table("{n}\t{name}", "n\tVorname\n"), {"column": "vorname"}),
        ("sheet.csv", table("{n},{name}", "Rang,Vorname\n"), {"column": 2}),
        ("ssa.txt", table("{name},F,{n}"), {"column": "1"}),
        ("ssa.txt", table("{name},F,{n}", "sep=,\n", "Total,,28"), {"column": 1}),
        ("ssa.txt", table("{name},F,{n}", "```\n", "```"), {"column": 1}),
        ("ssa.txt", table("{name},F,{n}", "Popular names\n"), {"column": 1}),
        ("ssa.txt", table("{name},F,{n}").replace("F,1", "F,n/a"), {"column": 1}),
    ],
)
def test_every_form_gives_the_same_names(read, filename, content, options):
    assert read(filename, content, **options) == NAMES


@pytest.mark.parametrize(
    ("filename", "content", "options", "message"),
    [
        ("ssa.txt", table("{name},F,{n}"), {}, "table.*--column"),
        ("ssa.txt", table("{name},F,{n}", "Popular names\n", "Name,M,5"), {}, "table.*--column"),
        ("pairs.txt", table("{name};Smith"), {}, "table.*--column"),
        ("spaced.txt", table("{name}  {n}"), {}, "split by spaces"),
        ("spaced.txt", table("{name} 2.6 {n}"), {"column": 1}, "split by spaces"),
        ("spaced.tsv", table("{name} {n}", "name count\n"), {}, "split by spaces"),
        ("barred.csv", table("{name}|{n}", "name|count\n"), {}, "split by spaces"),
        ("colons.txt", table("{name}:{n}"), {}, "split by spaces"),
        ("clean.txt", "ada", {"encoding": "rot13"}, "unknown encoding"),
        ("two.csv", table("{name},{name}", "name,name\n"), {}, "2 columns headed"),
        ("ssa.txt", table("{name},F,{n}"), {"column": 0}, "1 to 3"),
        ("ssa.txt", table("{name},F,{n}"), {"column": 3}, "holds no names"),
        ("ragged.csv", table("{name},{n}", "name,n\n", "Smith, Jr,9"), {}, "line 9 has more"),
        ("quote.csv", table("{name},{n}", 'name,n\n"'), {}, "stray quote"),
        ("western.txt", table("{name}").encode("cp1252"), {}, "not UTF-8.*--encoding"),
        ("unmarked.txt", "ada".encode("utf-16-le"), {}, "--encoding utf-16"),
        ("clean.txt", "ada", {"encoding": "klingon"}, "unknown encoding"),
        ("colours.txt", "\x1b[1mada", {}, "control character"),
        ("blank.txt", "\n \n", {}, "no names"),
        ("long.txt", "a" * 1001, {}, "over 1,000 characters"),
        pytest.param("accents.txt", "a" + "\u0301\u0316" * 10**6, {}, "over 1,000", id="accents"),
    ],
)
def test_anything_ambiguous_gets_a_message(read, filename, content, options, message):
    with pytest.raises(ValueError, match=message):
        read(filename, content, **options)


def test_a_stray_comma_is_part_of_a_name(read):
    for filename in "list.txt", "list.csv":
        assert read(filename, "ada\nsmith,jr\nlee\nkim") == ["ada", "smith,jr", "lee", "kim"]


def test_the_bundled_list():
    model = CountsModel(read_names())
    totals = model.tally.totals()
    assert (totals[0], sum(totals), len(model.alphabet)) == (29_910, 214_764, 27)
    assert model.loss() == pytest.approx(2.454089290, abs=1e-9) == model.tally.floor()
