"""Walking, packing and unpacking, with no wire between them."""

import errno
import os
import stat

import pytest

from minicondor.classad import ClassAd
from minicondor.files.destinations import folder_destinations, output_destinations
from minicondor.files.errors import TransferError
from minicondor.files.fsync import SYNCFS_THRESHOLD
from minicondor.files.pack import BATCH_BYTES, BATCH_PIECES, pack
from minicondor.files.plan import TransferItem, TransferPlan
from minicondor.files.unpack import AtomicUnpacker, Unpacker
from minicondor.files.walk import walk
from minicondor.wire.files import Batch, Piece

FILE = stat.S_IFREG | 0o644


@pytest.fixture
def source(tmp_path):
    (tmp_path / "source").mkdir()
    return tmp_path / "source"


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


def loads_of(source, *names):
    return list(pack(walk([TransferItem(name, name) for name in names], str(source))))


def receiver(home, **job):
    return AtomicUnpacker(
        output_destinations(TransferPlan(ClassAd({"Iwd": str(home), **job}))), "1.0"
    )


def send(unpacker, name, data=b"new"):
    unpacker.write(Batch([Piece(name, FILE, len(data))], last=True), data)


def test_a_tree_arrives_whole_in_bounded_batches(source, home):
    contents = {
        "d/empty": b"",
        "d/exact": b"x" * BATCH_BYTES,
        "d/large": os.urandom(3 * BATCH_BYTES + 1),
        os.fsdecode(b"d/caf\xe9 \n"): b"odd name",
        **{f"d/many/{n}": b"%d" % n for n in range(BATCH_PIECES + 5)},
    }
    (source / "d/many").mkdir(parents=True)
    (source / "d/bare").mkdir()
    for name, data in contents.items():
        (source / name).write_bytes(data)
    (source / "d/exact").chmod(0o4751)
    os.mkfifo(source / "d/pipe")
    unpacker = Unpacker(folder_destinations(str(home)))
    for batch, data in loads_of(source, "d"):
        assert len(data) < 2 * BATCH_BYTES and len(batch.pieces) <= BATCH_PIECES
        unpacker.write(batch, data)
    arrived = {str(p.relative_to(home)): p.read_bytes() for p in home.rglob("*") if not p.is_dir()}
    assert arrived == contents
    assert (home / "d/bare").is_dir()
    assert stat.S_IMODE((home / "d/exact").stat().st_mode) == 0o751


def test_many_outputs_are_all_put_in_place(source, home):
    (source / "d").mkdir()
    for number in range(SYNCFS_THRESHOLD + 1):
        (source / f"d/{number}").write_text(str(number))
    unpacker = receiver(home, TransferOutput="d")
    for load in loads_of(source, "d"):
        unpacker.write(*load)
    assert [p.name == p.read_text() for p in (home / "d").iterdir()] == [True] * (
        SYNCFS_THRESHOLD + 1
    )


def test_a_loop_of_links_is_named(source):
    (source / "d/e").mkdir(parents=True)
    (source / "d/e/up").symlink_to("..")
    with pytest.raises(TransferError, match="d/e/up is a loop") as caught:
        loads_of(source, "d")
    assert caught.value.subcode == errno.ELOOP


@pytest.mark.parametrize(
    ("wanted", "hint"),
    [
        ("result.csv", "did you mean Results.csv?"),
        ("plot.png", "did you mean figures/plot.png?"),
        ("figure/plot.png", "did you mean figures?"),
        ("dangling", "it is a link to nowhere"),
    ],
)
def test_a_missing_file_comes_with_a_hint(source, wanted, hint):
    (source / "figures").mkdir()
    (source / "figures/plot.png").touch()
    (source / "Results.csv").touch()
    (source / "dangling").symlink_to("nowhere")
    with pytest.raises(TransferError) as caught:
        loads_of(source, wanted)
    assert caught.value.subcode == errno.ENOENT
    assert str(source / wanted) in str(caught.value) and str(caught.value).endswith(hint)


@pytest.mark.parametrize("name", ["../x", "a/../../x", "/x", "a//x", ".", "x\0"])
def test_a_name_that_leaves_the_folder_is_refused_at_both_ends(source, home, name):
    with pytest.raises(TransferError, match="outside the job's folder"):
        list(pack(walk([TransferItem("x", name)], str(source))))
    with pytest.raises(TransferError, match="would leave the job's folder"):
        send(Unpacker(folder_destinations(str(home))), name)


@pytest.mark.parametrize(
    ("job", "name"),
    [({}, "sub/file"), ({"TransferOutput": "a"}, "b"), ({"TransferOutput": ""}, "_condor_stdout")],
)
def test_an_unexpected_output_is_refused(home, job, name):
    with pytest.raises(TransferError, match="not among the job's outputs"):
        send(receiver(home, **job), name)
    assert not list(home.iterdir())


def test_only_links_that_the_user_named_are_followed(source, home):
    (source / "file").write_text("old")
    (home / "named").symlink_to(source)
    (home / "out").symlink_to(source / "stdout")
    (home / "d").mkdir()
    (home / "d/folder").symlink_to(source)
    (home / "d/file").symlink_to(source / "file")
    job = {"TransferOutput": "named,d", "Out": "out"}
    send(receiver(home, **job), "named/x")
    send(receiver(home, **job), "_condor_stdout")
    send(receiver(home, **job), "d/file")
    with pytest.raises(TransferError, match="d/folder is a link"):
        send(receiver(home, **job), "d/folder/y")
    assert {p.name: p.read_text() for p in source.iterdir()} == {
        "x": "new",
        "stdout": "new",
        "file": "old",
    }
    assert (home / "out").is_symlink() and not (home / "d/file").is_symlink()


def test_a_pipe_is_written_through(home):
    os.mkfifo(home / "out")
    with open(os.open(home / "out", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        send(receiver(home, Out="out"), "_condor_stdout")
        assert reader.read() == b"new"
    assert (home / "out").is_fifo()


@pytest.mark.parametrize("killed", [True, False])
def test_a_cut_transfer_leaves_the_old_file_and_a_retry_leaves_no_trace(source, home, killed):
    (source / "result").write_bytes(content := os.urandom(2 * BATCH_BYTES + 7))
    (home / "result").write_text("old")
    loads = loads_of(source, "result")
    cut = receiver(home)
    cut.write(*loads[0])
    if not killed:
        cut.abandon()
    assert (home / "result").read_text() == "old"
    assert len(os.listdir(home)) == 1 + killed
    again = receiver(home)
    for load in loads:
        again.write(*load)
    cut.abandon()
    assert os.listdir(home) == ["result"] and (home / "result").read_bytes() == content


@pytest.mark.parametrize(
    ("pieces", "data"),
    [
        ([Piece("a", FILE, 5)], b"abc"),
        ([Piece("a", FILE, 3, more=True)], b"abc"),
        ([Piece("a", FILE, 3, more=True), Piece("b", FILE)], b"abc"),
    ],
)
def test_a_malformed_batch_gives_no_file(home, pieces, data):
    unpacker = receiver(home)
    with pytest.raises(TransferError, match="the sender"):
        unpacker.write(Batch(pieces, last=True), data)
    unpacker.abandon()
    assert not list(home.iterdir())
