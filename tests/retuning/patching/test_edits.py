import gzip
import io
import tarfile

import pytest

from kernelcheck.retuning.patching.edits import Edit, replacing, rewritten
from kernelcheck.vocabulary.errors import RepairError
from tests.builders import binaries


def members(data):
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        return {each.name: archive.extractfile(each).read() for each in archive}


def test_an_edit_changes_one_place_however_deep_and_leaves_its_twins(write):
    inner = gzip.compress(binaries.tar({"a": b"old old", "b": b"old"}))
    path = write("outer.tar", binaries.tar({"first": b"old", "inner.tgz": inner, "last": b"old"}))
    found = replacing(path, {b"old": b"new"})
    (second,) = (each for each in found if each.offset == 4)
    after = members(rewritten(path.read_bytes(), [second]))
    assert members(after.pop("inner.tgz")) == {"a": b"old new", "b": b"old"}
    assert (len(found), after) == (5, {"first": b"old", "last": b"old"})


@pytest.mark.parametrize("edit", [Edit((), 1, b"old", b"new"), Edit((), 0, b"old", b"longer")])
def test_an_edit_that_misses_or_would_move_bytes_is_refused(edit):
    with pytest.raises(RepairError):
        rewritten(b"old.", [edit])
