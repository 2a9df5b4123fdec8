"""One list of names, saved in the ways that people save it."""

import json
import unicodedata

import pytest

from bigram import CountsModel, read_names

NAMES = ["renée", "jean-luc", "o'hara", "lou ann", "st. clair", "björn", "ada"]
TITLED = [name.title() for name in NAMES]

RECORDS = [{"rank": n, "sex": "F", "Name": name} for n, name in enumerate(TITLED)]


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
        ("wide.txt", table("{name}").encode("utf-32"), {"encoding": "utf-32"}),
        ("wide.txt", table("{name}", "\ufeff").encode("utf-32-be"), {"encoding": "UTF-32BE"}),
        ("census.txt", table("{name:12} 2.6  {n:3}"), {"column": 1}),
        ("census.txt", table("{name} 2.6 {n}"), {"column": 1}),
        ("printed.txt", table("{n:4}  {name:12}  F", "rank  name          sex\n----  ----\n"), {}),
        ("numbered.txt", table("{n}. {name}"), {"column": 2}),
        ("colons.txt", table("{name}: {n}"), {"column": 1}),
        ("barred.csv", table("{name}|{n}", "name|count\n"), {}),
        ("table.md", table("| {name} | {n} |", "# Names\n| Name | n |\n| --- | --: |\n"), {}),
        ("bullets.md", table("- {name}", "# Our list\n\n"), {}),
        ("quoted.txt", table('"{name}"'), {}),
        ("credited.txt", table("{name}", "Made by A. N. Other\n1999-12-31\n\n"), {}),
        ("credited.txt", table("{name}", "", "\nSource: a register\n"), {}),
        ("credited.txt", table("{name},F,{n}", "Top babies\n\n"), {"column": 1}),
        ("titled.csv", table("{name},F,{n}", "Top babies,,\n,,\n"), {"column": 1}),
        ("commented.txt", table("{name}", "# public domain\n"), {}),
        ("headed.txt", table("{name}", "Name\n"), {}),
        ("headed.csv", table("{name}", "Names of 2020\nVorname\n"), {"column": "vorname"}),
        ("first.csv", table("{n},{name}", "id,first_name\n"), {}),
        ("notes.csv", table("{name},see\u2028page\x0c2", "name,note\n"), {}),
        ("notes.csv", table('{name},"two\nlines"', "name,note\n"), {}),
        ("sparse.csv", table("{name}", "name,note\n").replace("Ada", "Ada,new"), {}),
        ("spaced.csv", table("{name},{n}\n", "name,n\n\n"), {}),
        ("array.json", json.dumps(NAMES, indent=2), {}),
        ("download", json.dumps([*TITLED, None]).encode("utf-16"), {}),
        ("pasted.txt", f"// from a chat\n```json\n{json.dumps(NAMES, indent=2)}\n```\n", {}),
        ("ssa.txt", table("{name} F {n}"), {"column": 1}),
        ("object.json", json.dumps({"name": "A list", "data": {"first": NAMES}}), {}),
        ("two.json", json.dumps({"girls": NAMES, "boys": ["bo"]}), {"column": "girls"}),
        ("two.json", json.dumps({"girls": RECORDS, "boys": RECORDS[:1]}), {"column": "girls"}),
        ("records.json", json.dumps(RECORDS), {}),
        ("records.json", json.dumps(RECORDS), {"column": 3}),
        ("records.jsonl", "\r\n".join(map(json.dumps, RECORDS)) + "\n\n", {}),
        ("rows.json", json.dumps([["n", "name"], *enumerate(NAMES)]), {}),
        ("rows.json", json.dumps({"data": list(enumerate(NAMES))}), {}),
        ("pandas.json", json.dumps({"name": dict(enumerate(NAMES)), "sex": {"0": "F"}}), {}),
        ("counts.json", json.dumps(dict.fromkeys(NAMES, 5)), {}),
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
        ("spaced.txt", table("{name}  {n}"), {}, "table.*--column"),
        ("spaced.csv", table("{name}  {n}"), {}, "table.*--column"),
        ("spaced.tsv", table("{name} {n}", "name count\n"), {}, "table.*--column"),
        ("colons.txt", table("{name}:{n}"), {}, "table.*--column"),
        ("clean.txt", table("{name}"), {"column": 2}, "plain list"),
        ("two.json", json.dumps({"girls": NAMES, "boys": NAMES}), {}, "--column.*'girls', 'boys'"),
        ("two.json", json.dumps({"girls": RECORDS, "boys": RECORDS}), {}, "'girls.Name'"),
        ("records.json", json.dumps(RECORDS), {"column": 1}, "0 where a name should be"),
        ("mixed.json", '["ada", true]', {}, "true where a name should be"),
        ("numbers.json", "[1, 2]", {}, "no list of names"),
        ("cut.txt", json.dumps(NAMES, indent=1)[:-3], {}, "not valid JSON.*line 8"),
        ("names.js", "export const all = " + json.dumps(NAMES, indent=2), {}, "not valid JSON"),
        ("python.txt", repr(NAMES), {}, "not valid JSON"),
        pytest.param("deep.json", "[" * 10**5, {}, "too deeply", id="deep"),
        ("page.txt", "<!DOCTYPE html>\n<p>Not found", {}, "HTML"),
        ("clean.txt", "ada", {"encoding": "rot13"}, "unknown encoding"),
        ("two.csv", table("{name},{name}", "name,name\n"), {}, "table.*--column"),
        ("ssa.txt", table("{name},F,{n}"), {"column": 0}, "1 to 3"),
        ("ssa.txt", table("{name},F,{n}"), {"column": 3}, "holds no names"),
        ("ragged.csv", table("{name},{n}", "name,n\n", "Smith, Jr,9"), {}, "Smith.*has more"),
        ("quote.csv", table("{name},{n}", 'name,n\n"'), {}, "stray quote"),
        ("western.txt", table("{name}").encode("cp1252"), {}, "not UTF-8.*--encoding"),
        ("unmarked.txt", "ada".encode("utf-16-le"), {}, "--encoding utf-16"),
        ("clean.txt", "ada", {"encoding": "klingon"}, "unknown encoding"),
        ("colours.txt", "\x1b[1mada", {}, "control character"),
        ("blank.txt", "\n \n", {}, "no names"),
        ("long.txt", "a" * 1001, {}, "over 1,000 characters"),
        pytest.param("accents.txt", "a" + "\u0301\u0316" * 10**6, {}, "too long", id="accents"),
    ],
)
def test_anything_ambiguous_gets_a_message(read, filename, content, options, message):
    with pytest.raises(ValueError, match=message):
        read(filename, content, **options)


def test_a_stray_comma_is_part_of_a_name(read):
    for filename in "list.txt", "list.csv":
        assert read(filename, "ada\nsmith,jr\nlee\nkim") == ["ada", "smith,jr", "lee", "kim"]


@pytest.mark.parametrize(
    ("filename", "lines"),
    [
        ("groups.txt", ["ada", "bo", "", "cy", "di", "ed"]),
        ("robots.txt", ["r2d2", "", "c3po", "bb8", "hal"]),
        ("films.txt", ["stand by me", "", "2001: a space odyssey", "up", "jaws"]),
        ("odd.txt", ["[unknown]", "#tag", "name", "total"]),
        ("missions.csv", ["apollo 11", "gemini 4", "soyuz 1"]),
    ],
)
def test_no_name_is_taken_for_a_title(read, filename, lines):
    assert read(filename, "\n".join(lines)) == list(filter(None, lines))


def test_the_bundled_list():
    model = CountsModel(read_names())
    totals = model.tally.totals()
    assert (totals[0], sum(totals), len(model.alphabet)) == (29_910, 214_764, 27)
    assert model.loss() == pytest.approx(2.454089290, abs=1e-9) == model.tally.floor()
