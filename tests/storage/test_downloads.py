from autocaption_dagster.storage import downloads
from autocaption_dagster.storage.local import LocalFolder


def test_old_copies_and_dead_drafts_go_but_not_one_that_is_in_use(tmp_path, monkeypatch):
    monkeypatch.setattr(downloads, "_MOST_FILES", 1)
    folder, copies = LocalFolder(tmp_path), downloads.Downloads(tmp_path / "cache")
    for key in "abcd":
        folder.write(key, key.encode())
    with copies.copy(folder, "a") as (used, _):
        used.with_name(".killed.draft").write_bytes(b"half")
        for key in "bcd":
            with copies.copy(folder, key):
                pass
        assert {file.read_bytes() for file in used.parent.iterdir()} == {b"a", b"c", b"d"}
