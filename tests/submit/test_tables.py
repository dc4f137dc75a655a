"""Tables as spreadsheets save them, and the row that each job keeps."""

import pytest

from minicondor.macros.source import SourceError
from minicondor.model.arguments import job_arguments
from minicondor.model.environment import job_environment
from minicondor.model.rows import JobRow, row_of

ROWS = [
    {"n": "1", "city": "New York", "rate": "0.1"},
    {"n": "2", "city": 'Ås, "old"', "rate": "64"},
]
PLAIN = '1,New York,0.1\n2,"Ås, ""old""",64\n'
HEADED = "n,city,rate\n" + PLAIN


def rows(desk, content, queue="queue n, city, rate from rows.csv", lines=""):
    desk.write(queue.split()[-1], content)
    return [row_of(job).values for job in desk.submit(lines, queue)]


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        HEADED,
        b"\xef\xbb\xbf" + PLAIN.replace("\n", "\r\n").encode() + b",,\r\n\r\n",
        PLAIN.replace("\n", "\r"),
        HEADED.encode("utf-16"),
        '1;New York;0.1\n2;"Ås, ""old""";64\n',
        'sep=;\n1;New York;0.1\n2;"Ås, ""old""";64',
        '1\tNew York\t0.1\n2\t"Ås, ""old"""\t64\n',
        '"1", "New York", 0.1,\n2, "Ås, ""old""", 64,\n',
        "sep=,\nMy sweep,,\n\n" + HEADED,
        'rate,n,city\n0.1,1,New York\n64,2,"Ås, ""old"""\n',
    ],
)
def test_the_same_table_gives_the_same_jobs(desk, content):
    assert rows(desk, content) == ROWS


@pytest.mark.parametrize(
    "content, line, cause",
    [
        ("id,town,share\n" + PLAIN, 1, "looks like a header; `from [1:] rows.csv`"),
        ("My sweep\nid,town,share\n" + PLAIN, 1, "looks like a title; `from [2:] rows.csv`"),
        (PLAIN + "Total,,64.1\n", 3, "looks like a sum"),
        (PLAIN + "3,Rome\n", 3, "has 2 cells, and the others 3"),
        (PLAIN + '3,"Rome,1\n', 3, "in quotes"),
        ("n,city,rate\n-,-,1/s\n" + PLAIN, 2, "looks like units"),
        ("n,rate\n1,2\n", 1, "no column is named city"),
        (PLAIN.encode("cp1252"), 2, "not UTF-8"),
        ("n,city,rate,city\n1,a,2,b\n", 1, "two columns are named city"),
    ],
)
def test_what_is_unclear_is_refused(desk, content, line, cause):
    with pytest.raises(SourceError) as refusal:
        rows(desk, content)
    assert f"rows.csv, line {line}: " in str(refusal.value)
    assert cause in str(refusal.value)


@pytest.mark.parametrize("header", ["n,city,rate", "id,town,share"])
def test_a_slice_counts_the_header_as_in_htcondor(desk, header):
    assert rows(desk, f"{header}\n{PLAIN}", "queue n, city, rate from [1:] rows.csv") == ROWS


def test_decimal_commas_leave_the_separator_unclear(desk):
    with pytest.raises(SourceError, match="sep=;"):
        rows(desk, "1;0,5\n2;0,7\n", "queue a, b from rows.csv")
    assert rows(desk, "sep=;\n1;0,5\n", "queue a, b from rows.csv") == [{"a": "1", "b": "0,5"}]
    assert "comma for a point" in desk.warnings[-1]


@pytest.mark.parametrize(
    "content, queue, expected",
    [
        ("1 x y\n", "queue a, b from rows.csv", {"a": "1", "b": "x y"}),
        ("1,x,y\n", "queue a, b from rows.csv", {"a": "1", "b": "x,y"}),
        ("1,A=1;B=2\n", "queue a, b from rows.csv", {"a": "1", "b": "A=1;B=2"}),
        ('1,"x y"\n', "queue a from rows.csv", {"a": '1,"x y"'}),
        ("1,x\n", "queue from rows.csv", {"Item": "1,x"}),
        ('"x y",1\n', "queue a, b from rows.txt", {"a": '"x', "b": 'y",1'}),
    ],
)
def test_other_files_keep_htcondors_rule(desk, content, queue, expected):
    assert rows(desk, content, queue) == [expected]


@pytest.mark.parametrize(
    "content, statement",
    [
        (HEADED, "from table"),
        ("A title\n" + HEADED, "FROM TABLE"),
        ("a,b\nc,d\nn,city,rate\n-,-,1/s\n" + PLAIN, "from table(header=2, skip=1)"),
        (PLAIN, "n, city, rate from table(csv)"),
        ('1:New York:0.1\n2:Ås, "old":64\n', "n, city, rate from table(header=none,sep=:)"),
        (HEADED + "3,x,1\n", "from table [:2]"),
    ],
)
def test_from_table(desk, content, statement):
    assert rows(desk, content, f"queue {statement} rows.txt") == ROWS


def test_columns_become_macros(desk):
    desk.write("rows.csv", "First name;Rate (%)\nAda B;3\n")
    for queue in ("queue from rows.csv", "queue from table (\nFirst name,rate\nAda B,3\n)"):
        (job,) = desk.submit("arguments = $(first_name) $(rate)", queue)
        assert job["Args"] == "Ada B 3"


def test_a_wrong_table_option_is_refused(desk):
    with pytest.raises(SourceError, match="did you mean header"):
        rows(desk, HEADED, "queue from table(heder=1) rows.csv")


def test_each_job_keeps_its_row(desk):
    jobs = desk.submit("", "queue 2 x in [1:] (a b)\nqueue\nqueue y, z from (\n1 2,3\n)")
    assert list(map(row_of, jobs)) == [
        JobRow({"x": "b"}, 1, 0),
        JobRow({"x": "b"}, 1, 1),
        None,
        JobRow({"y": "1", "z": "2,3"}, 0, 0),
    ]


def test_a_cell_that_spoils_a_command_is_traced_to_its_row(desk):
    desk.write("people.csv", "name,age\nAda,36\nO'Brien,41\n")
    with pytest.raises(SourceError, match=r"""not closed.*in the row "O'Brien,41"""):
        desk.submit("""arguments = "$(name)" """, "queue from table people.csv")


@pytest.mark.parametrize(
    ("cell", "given"),
    [
        *((cell, cell) for cell in ("O'Brien", "O'Brien and D'Arcy", "the 'wild'", '5" disk')),
        ("O''Brien", "O'Brien"),
    ],
)
def test_a_cell_in_single_quotes_reaches_the_job_whole(desk, cell, given):
    quoted = cell.replace('"', '""')
    desk.write("rows.csv", f"name,flags\nplain,-q\n\"{quoted}\",-m 'a b'\n")
    lines = """arguments = "'$(Name)' $(flags)"\nenvironment = "WHO='$(name)'" """
    _, job = desk.submit(lines, "queue from table rows.csv")
    assert job_arguments(job) == [given, "-m", "a b"]
    assert job_environment(job) == {"WHO": given}
    assert row_of(job).values["name"] == cell
