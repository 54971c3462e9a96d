"""Answer one query of a batch: search, read the first pages, have the answer extracted, and check its sources."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from urllib.parse import unquote

from tenfold.engine.tokens import clip_to_tokens
from tenfold.errors import TenfoldError
from tenfold.mounts.files.documents import Documents
from tenfold.network.addresses import UrlUnavailable
from tenfold.tree.words import Words
from tenfold.web.addresses import identity, parse_url
from tenfold.web.download import Download, Downloader, TemporaryFailure
from tenfold.web.extraction import Extractor
from tenfold.web.journal import Record
from tenfold.web.pages import as_plain_text, is_html, most_relevant
from tenfold.web.search import Searcher, SearchResult

MOST_LINKS = 8
SNIPPET_TOKENS = 150
QUICK_BYTES = 20_000  # a thread would cost more than such a page does


@dataclass(slots=True)
class _Candidate:
    link: SearchResult
    text: str | None = None
    problem: TenfoldError | None = None

    @property
    def is_dead(self) -> bool:
        return isinstance(self.problem, UrlUnavailable)


@dataclass(frozen=True, slots=True)
class Research:
    """Answers queries.

    The first `pages` results are read and share `tokens`, and the rest are shown by their snippets.
    """

    searcher: Searcher
    downloader: Downloader
    extractor: Extractor
    documents: Documents
    words: Words
    pages: int
    tokens: int
    may_fetch: Callable[[SearchResult, str], bool]

    async def answer(self, query: str) -> Record:
        links = [link for link in await self.searcher.search(query) if self.may_fetch(link, query)]
        leads = [_Candidate(link) for link in {_key(link.url): link for link in links}.values()][:MOST_LINKS]
        await asyncio.gather(*(self._read(lead, query) for lead in leads[: self.pages]))
        record: Record = {"status": "not_found"}
        if shown := {lead.link.url: _shown(lead) for lead in leads if not lead.is_dead}:
            extracted = await self.extractor.extract(query, shown)
            by_key = {_key(lead.link.url): lead for lead in leads if not lead.is_dead}
            cited = [lead for key, lead in by_key.items() if key in map(_key, extracted.sources)]
            if extracted.answer is not None and self.pages:
                unread = [lead for lead in cited if lead.text is None and not lead.problem]
                await asyncio.gather(*(self._read(lead, query) for lead in unread))
            kept = {_key(lead.link.url): lead for lead in cited if not lead.is_dead}
            record["rejected_sources"] = [each for each in extracted.sources if _key(each) not in kept]
            if not _is_empty(extracted.answer):
                found = {"status": "found", "answer": extracted.answer, "sources": [*map(_source, kept.values())]}
                record |= found if kept else {"unsupported_answer": extracted.answer}
        if record["status"] == "not_found" and (failure := _why_none_was_read(leads)):
            record |= {"status": "error", "error": f"None of its pages could be read: {failure}"}
        states = (
            {"read": lead.text is not None} | ({"error": str(lead.problem)} if lead.problem else {}) for lead in leads
        )
        return record | {"results": [asdict(lead.link) | state for lead, state in zip(leads, states, strict=True)]}

    async def _read(self, lead: _Candidate, query: str) -> None:
        def relevant(page: Download) -> str:
            return most_relevant(as_plain_text(page, self.documents), query, self.words, self.tokens // self.pages)

        try:
            page = await self.downloader.get(parse_url(lead.link.url))
            is_quick = len(page.body) < QUICK_BYTES and is_html(page)
            lead.text = relevant(page) if is_quick else await asyncio.to_thread(relevant, page)
        except TenfoldError as error:
            lead.problem = error
        except Exception as error:  # a library may raise anything on an odd page
            lead.problem = TenfoldError(f"It cannot be read: {error!r:.100}")


def _why_none_was_read(leads: list[_Candidate]) -> TemporaryFailure | None:
    """Return a temporary failure if there was one and no page could be read. Such a query is worth asking again."""
    if any(lead.text is not None for lead in leads):
        return None
    return next((lead.problem for lead in leads if isinstance(lead.problem, TemporaryFailure)), None)


def _key(url: str) -> str:
    with suppress(UrlUnavailable):
        return unquote(identity(parse_url(url)))
    return url


def _shown(lead: _Candidate) -> str:
    snippet = clip_to_tokens(f"{lead.link.title}\n{lead.link.snippet}", SNIPPET_TOKENS)
    return "\n".join(filter(None, (snippet, lead.text)))


def _source(lead: _Candidate) -> Record:
    return {"url": lead.link.url} | ({"snippet_only": True} if lead.text is None else {})


def _is_empty(answer: object) -> bool:
    return all(map(_is_empty, answer.values())) if isinstance(answer, dict) else answer in (None, "")
