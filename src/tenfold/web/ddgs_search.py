"""Search with ddgs, which reads public engines' pages and needs no key.

ddgs takes an engine's refusal, such as HTTP 429, for an empty page of results. So each engine is watched here, to tell
a search that found nothing from one that was not carried out.
"""

from typing import Any

from ddgs.base import BaseSearchEngine
from ddgs.ddgs import DDGS
from ddgs.exceptions import DDGSException

from tenfold.errors import TenfoldError
from tenfold.text import one_line

ENGINE_SECONDS = 10
_ENCYCLOPEDIAS = ("wikipedia", "grokipedia")  # these only match titles, so they say nothing of the rest of the web


class _WatchedEngines(DDGS):
    """Records the links that each web engine found, or why it failed, under the engine's name."""

    def __init__(self) -> None:
        super().__init__(timeout=ENGINE_SECONDS)
        self.links: dict[str, list[str]] = {}
        self.failures: dict[str, str] = {}

    def _get_engines(self, category: str, backend: str) -> list[BaseSearchEngine[Any]]:
        engines = super()._get_engines(category, backend)
        for engine in engines:
            if engine.name not in _ENCYCLOPEDIAS:
                self._watch(engine)
        return engines

    def _watch(self, engine: Any) -> None:
        search, request = engine.search, engine.http_client.request
        cause = "no page"

        def watched_request(*arguments: Any, **options: Any) -> Any:
            nonlocal cause
            response = request(*arguments, **options)
            cause = "an empty page" if response.status_code == 200 else f"HTTP {response.status_code}"
            return response

        def watched_search(*arguments: Any, **options: Any) -> Any:
            try:
                results = search(*arguments, **options)
            except Exception as error:
                self.failures[engine.name] = one_line(str(error) or type(error).__name__, 60)
                raise
            if results is None:
                self.failures[engine.name] = cause
            else:
                self.links[engine.name] = [result.href for result in results if result.href]
            return results

        engine.search, engine.http_client.request = watched_search, watched_request


def search_with_ddgs(query: str, page: int, most: int) -> list[dict[str, Any]]:
    """Search, and believe that nothing was found only if most of the web engines answered.

    One is not enough, since a CAPTCHA that comes with HTTP 200 looks like an empty page of results.
    """
    engines = _WatchedEngines()
    try:
        results = engines.text(query, max_results=most, page=page)
    except DDGSException:  # it raises whenever it has no results, whatever the cause
        results = []
    if any(engines.links.values()):
        if not results:
            raise TenfoldError(f"The engines behind ddgs took over {ENGINE_SECONDS} s to answer. Try again later.")
    elif engines.failures and len(engines.failures) >= len(engines.links):
        causes = ", ".join(f"{name} ({cause})" for name, cause in sorted(engines.failures.items()))
        raise TenfoldError(f"The engines behind ddgs failed: {causes}. Try again later. A search key is more reliable.")
    return results
