import tarfile

import pytest

from mustered.admin.backups import archive
from mustered.model.errors import Invalid


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *((name, tarfile.SYMTYPE) for name in ("state.db", "numbers.json", "clones", "clones/web-1")),
        ("clones/web-1/file", tarfile.LNKTYPE),
    ],
)
def test_a_link_to_a_file_of_this_machine_is_refused(tmp_path, name, kind):
    (mine := tmp_path / "mine").write_text("Private")
    entry = tarfile.TarInfo(name)
    entry.type, entry.linkname = kind, str(mine)
    with tarfile.open(file := tmp_path / "backup.tar.gz", "w:gz") as tar:
        tar.addfile(entry)
    with pytest.raises(Invalid, match=f"{name} leads outside it"), archive.reading(file):
        pass
