import bz2
import gzip
import io
import lzma
import zipfile

import pyarrow as pa
import pytest

from kgtoolkit import KGError
from kgtoolkit.io import load, read_triples


def rows(source, **options):
    return read_triples(source, **options).to_numpy().tolist()


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("separator", [",", ";", "\t", "|", " "])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_any_usual_separator_and_line_end(write, frame, facts, separator, newline, header):
    assert rows(write(frame.to_csv(sep=separator, index=False, header=header, lineterminator=newline))) == facts


def test_csv_saved_from_excel_is_the_clean_graph(write, frame, notices):
    messy = (
        '\ufeffPeople I know;;\r\n;;\r\n Head ;RELATION;Tail\r\n"Ana";knows;Bo\r\n;;\r\n\r\n'
        'Bo ; knows ; "Cy, Jr." \r\nCy, Jr.;lives in;São Paulo\xa0\r\nAna;lives in;"São Paulo"\r\n'
        'Bo;lives in;"The ""Bay"""\r\nCy, Jr.;knows;Ana\r\n;;\r\n'
    )
    data = load(write(messy))
    assert "semicolon-separated; skipped line 1 ('People I know') as a title; header on line 3" in notices.text
    assert data.fingerprint == load(frame).fingerprint


@pytest.mark.parametrize(
    "text",
    [
        "# made today, by me, for you\na,r,b\n# more, to, come\nb,r,c\n",
        "My facts\n\na,r,b\nb,r,c",
        "sep=;\nhead;relation;tail\na;r;b\nb;r;c\n",
        "Exported:,today\nhead,relation,tail,\na,r,b,\nb,r,c,\n",
        "head,relation,tail\na,r,b\n\ufeffhead,relation,tail\nb,r,c\n",
        "a,r,b\nhead,relation,tail\nb,r,c\n",
        ",,\n,a,r,b\n,b,r,c\n",
        "  a   r  b \nb r    c\n",
        '"head" "relation" "tail"\n"1" "a" "r" "b"\n"2" "b" "r" "c"\n',
        'head,relation,tail,note\na,r,b,"one, two\nthree"\nb,r,c,\n',
        "a;r;b;0,5\nb;r;c;1,5\n",
    ],
)
def test_surroundings_change_nothing(write, text):
    assert rows(write(text)) == [["a", "r", "b"], ["b", "r", "c"]]


def test_names_stay_as_typed(write):
    names = ["007", "7", "1e5", "NA", "null", "NaN", "None", "3.0", "true", "é", "e\u0301", "東京", "#tag", "# 1", "?"]
    expected = [[head, "next", tail] for head, tail in zip(names, names[1:] + names[:1], strict=True)]
    path = write("".join(",".join(row) + "\n" for row in expected))
    assert rows(path) == expected
    assert set(load(path).graph.entities.names) == set(names)


@pytest.mark.parametrize("first, second", [('"Heroes" (song)', "c"), ('"open', "c"), ('"open', 'shut"'), ('12"', "c")])
def test_stray_quotes_in_a_tsv_belong_to_the_name(write, first, second):
    assert rows(write(f"a\tr\t{first}\nb\tr\t{second}\n")) == [["a", "r", first], ["b", "r", second]]


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "it is empty"),
        ("\n \n", "it is empty"),
        ("head,relation,tail\n", "no rows of data"),
        ("# nothing yet\n", "no rows of data"),
        ("a\nb\n", "line 1 .* has one cell"),
        ("a,r,b\n\nb,r\nc,r,a\n", "line 3 .* lacks"),
        ("a,r\nb,r,c\nc,r,a\n", "line 1 .* lacks"),
        ("a\nb,r,c\nc,r,a\n", "line 1 .* lacks"),
        ("a,r,b\nb,,c\nc,r,a\n", "line 2 .* lacks"),
        ("a,,b\nb,,c\n", "line 1 .* lacks"),
        ("a,r,b\nb,r,\nc,r,\n", "line 2 .* lacks"),
        ("a, x\tr\tb\nb, x\tr\nc, x\tr\ta\n", "line 2 .* lacks"),
        ('head,relation,tail,note\na,r,b,"x\ny"\n,r,c,z\n', "line 4 .* lacks"),
        ("head,relation,tail,weight\na,r,b,1\nb,r,2\n", "line 3 .* fewer than 4 cells.*--columns 1,2,3"),
        ("a,r,b\nLima, Peru,r,c\nc,r,a\n", "line 2 .* more cells"),
        ("head,relation,tail\nLima, Peru,r,c\n", "line 2 .* more cells"),
        ('a,r,b\nb,r,"c\nc,r,d\n', "line 2 opens a quote"),
        ('a,r,b\nb,r,"c\nc,r,d"\n', "line 2 opens a quote"),
        ('"a,r,b\nb,r,c"\nc,r,d\n', "line 1 opens a quote"),
    ],
)
def test_a_bad_row_is_named(write, text, message):
    with pytest.raises(KGError, match=f"edges.csv: .*{message}"):
        load(write(text))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_need_the_option(write, frame, facts, encoding):
    path = write(frame.to_csv(index=False).encode(encoding))
    with pytest.raises(KGError, match="--encoding"):
        rows(path)
    assert rows(path, encoding=encoding) == facts
    with pytest.raises(KGError, match="not a known encoding"):
        rows(path, encoding="klingon")


def zipped(content):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("export/edges.csv", content)
    return packed.getvalue()


PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zip": zipped,
    "zst": lambda content: pa.compress(content, "zstd", asbytes=True),
}


@pytest.mark.parametrize("ending", PACKERS)
def test_compressed_files(write, frame, facts, ending):
    packed = PACKERS[ending](frame.to_csv(index=False).encode())
    assert rows(write(packed, f"edges.csv.{ending}")) == facts
    with pytest.raises(KGError, match="does not unpack"):
        rows(write(packed[:-30], f"cut.csv.{ending}"))


def test_standard_input(monkeypatch, frame, facts):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(frame.to_csv().encode()))))
    assert rows("-") == facts


def test_a_missing_file_gets_the_nearest_names(write):
    path = write("a,r,b\n")
    for read in (load, read_triples):
        with pytest.raises(KGError, match=r"Did you mean 'edges\.csv'"):
            read(path.with_name("edge.csv"))
    with pytest.raises(KGError, match="Did you mean 'wd-singer'"):
        load("wd-signer")
