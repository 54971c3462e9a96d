"""The tests that any mount must pass. They reach it only through the tools, as a model does."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

import pytest

from tenfold import BlockingSession, BlockingTenfold, Conflict, Mount, Tenfold

MOST_FILES = 200
_NEXT_CALL = re.compile(r"\[.*Next: (\w+) (\{.*\})\]")


class MountSuite:
    """Subclass it with a name that starts with `Test`, and write `make_mount`.

    The mount must show `user` at least one file with a word in it, and at most 200 files. If it shows other people
    other things, set `other_user` too, and the suite checks that neither can reach what only the other is shown.
    """

    user: ClassVar[Mapping[str, Any]] = {"user": "ann"}  # the arguments of `Tenfold.session`
    other_user: ClassVar[Mapping[str, Any] | None] = None

    def make_mount(self) -> Mount:
        """Make the mount afresh, over test data that a test may change."""
        raise NotImplementedError

    @pytest.fixture
    def mount(self) -> Mount:
        return self.make_mount()

    @pytest.fixture
    def app(self, mount: Mount, tmp_path: Path) -> Iterator[BlockingTenfold]:
        with Tenfold({"home": tmp_path / "tenfold"}, mounts=[mount]).sync() as app:
            yield app

    @pytest.fixture
    def session(self, app: BlockingTenfold) -> BlockingSession:
        return app.session(**self.user)

    @pytest.fixture
    def root(self, mount: Mount) -> str:
        return mount.root.rstrip("/") + "/"

    @pytest.fixture
    def files(self, session: BlockingSession, root: str) -> list[str]:
        found = _files_under(session, root)
        assert found, "The mount must show this user at least one file."
        return found

    def test_it_describes_itself_in_the_listing_and_the_prompt(self, session: BlockingSession, root: str) -> None:
        assert root in _listed(session, "/")
        assert root in session.prompt(), "Give the mount a description, or the model will not know to look in it."

    def test_pages_of_any_size_give_each_path_once(self, session: BlockingSession, root: str) -> None:
        whole = _listed(session, root, limit=1000)
        assert len(whole) == len({*whole})
        assert _listed(session, root, limit=1) == _listed(session, root, limit=3) == whole

    def test_a_glob_finds_what_the_folders_hold(self, session: BlockingSession, root: str, files: list[str]) -> None:
        assert sorted(path for path in _listed(session, root, glob="**") if not path.endswith("/")) == sorted(files)
        assert _listed(session, root, glob="**/*.no-such-ending") == []

    def test_every_file_reads_the_same_twice(self, session: BlockingSession, files: list[str]) -> None:
        for path in files:
            assert _lines(session, "Read", path=path) == _lines(session, "Read", path=path), path

    def test_what_is_not_there_is_an_error_that_says_so(self, session: BlockingSession, root: str) -> None:
        for name in ("no-such-file", "no/such/folder", "%2E%2E", "张 伟's"):
            result = session.call("Read", {"path": root + name})
            assert result.is_error, f"Read of {root}{name} must raise FileNotFoundError."
            assert "error (" not in result.text, f"Read of {root}{name} must raise FileNotFoundError, and no other."

    def test_grep_finds_the_lines_that_read_shows(self, session: BlockingSession, root: str, files: list[str]) -> None:
        texts = {path: "\n".join(_lines(session, "Read", path=path)) for path in files}
        words = sorted({word for text in texts.values() for word in re.findall("[A-Za-z]{3,30}", text)})
        assert words, "At least one file must hold a word."
        for word in {words[0], words[len(words) // 2], words[-1]}:
            found = _lines(session, "Grep", pattern=word, path=root, mode="files", ignore_case=False)
            assert sorted(found) == sorted(path for path, text in texts.items() if word in text), word
            assert _lines(session, "Grep", pattern=word, path=found[0], mode="files") == found[:1]

    def test_users_cannot_reach_what_only_another_is_shown(
        self, app: BlockingTenfold, session: BlockingSession, root: str, files: list[str]
    ) -> None:
        if self.other_user is None:
            pytest.skip("every user is shown the same")
        other = app.session(**self.other_user)
        theirs = _files_under(other, root)
        assert {*theirs} != {*files}, "The test data must have a file that only one of the two users is shown."
        for reader, paths in ((session, {*theirs} - {*files}), (other, {*files} - {*theirs})):
            for path in paths:
                result = reader.call("Read", {"path": path})
                assert result.is_error, f"`read` must check the user too: {path} is not listed, and can be read."
                assert not reader.call("Grep", {"pattern": ".", "path": path}).text.startswith(f"{path}:")

    def test_a_change_reaches_it_only_when_published_and_only_over_its_base(
        self, app: BlockingTenfold, mount: Mount, session: BlockingSession, files: list[str]
    ) -> None:
        if not hasattr(mount, "write"):
            pytest.skip("it takes no changes")
        path, colleague = files[0], app.session(**{**self.user, "user": "a colleague"})
        before, content = _lines(session, "Read", path=path), self.changed_text(path)
        for author in (session, colleague):
            _lines(author, "Write", path=path, content=content)
        assert _lines(app.session(**{**self.user, "user": "a reader"}), "Read", path=path) == before
        second, first = app.changes.list(state="waiting")
        app.changes.publish(first.id)
        assert _lines(session, "Read", path=path) != before
        with pytest.raises(Conflict):
            app.changes.publish(second.id)
        app.changes.rollback(first.id)
        assert _lines(session, "Read", path=path) == before

    def changed_text(self, path: str) -> str:
        """Give new content for that file. Override this if the mount takes only a certain format."""
        return "A changed text.\n"


def _lines(session: BlockingSession, tool: str, **arguments: object) -> list[str]:
    """Make a call, follow its next calls to the end, and give the lines that are not notices."""
    lines: list[str] = []
    while True:
        result = session.call(tool, arguments)
        assert not result.is_error, result.text
        *body, last = result.text.split("\n")
        if not (call := _NEXT_CALL.fullmatch(last)):
            return [line for line in (*lines, *body, last) if not re.fullmatch(r"\[[A-Z0-9].*[.\]]\]|", line)]
        assert json.loads(call[2]) != arguments, "The next call is the same call, so paging never ends."
        lines, tool, arguments = [*lines, *body], call[1], json.loads(call[2])


def _listed(session: BlockingSession, path: str, **arguments: object) -> list[str]:
    return [line.partition("  ")[0] for line in _lines(session, "List", path=path, **arguments)]


def _files_under(session: BlockingSession, root: str) -> list[str]:
    files: list[str] = []
    folders = [root]
    for folder in folders:
        for path in _listed(session, folder):
            assert path.startswith(folder), f"{folder} lists {path}, which is not in it."
            if path not in (*files, *folders):
                (folders if path.endswith("/") else files).append(path)
        assert len(files) + len(folders) <= MOST_FILES + 1, f"Give the suite at most {MOST_FILES} files and folders."
    return files
