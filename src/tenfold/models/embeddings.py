"""Models that compare meanings: embedders and a reranker. They block, and load when first used."""

import importlib
import threading
from collections.abc import Mapping, Sequence
from typing import Any

from tenfold.errors import ConfigError, TenfoldError
from tenfold.models.providers import PROVIDERS, address
from tenfold.text import one_line

REQUEST_SECONDS = 120


class LocalEncoder:
    """Any model of sentence-transformers', by its name on Hugging Face or its folder."""

    def __init__(self, name: str, kind: str) -> None:
        self.name = name
        self._kind = kind
        self._model: Any = None
        self._turn = threading.Lock()

    def embed(self, texts: Sequence[str], *, are_queries: bool) -> Sequence[Sequence[float]]:
        with self._turn:
            model = self._loaded()
            encode = model.encode_query if are_queries else model.encode_document
            return [*encode([*texts], show_progress_bar=False)]

    def score(self, query: str, texts: Sequence[str]) -> Sequence[float]:
        with self._turn:
            return [*map(float, self._loaded().predict([(query, text) for text in texts], show_progress_bar=False))]

    def _loaded(self) -> Any:
        try:
            if self._model is None:
                kind = getattr(importlib.import_module("sentence_transformers"), self._kind)
                importlib.import_module("transformers.utils.logging").disable_progress_bar()
                self._model = kind(self.name.removeprefix("local:"))
        except ImportError:
            raise TenfoldError(
                f"{self.name} needs Tenfold's `hybrid` extra: in a checkout, pip install '.[hybrid]'."
            ) from None
        except Exception as error:
            raise TenfoldError(f"Cannot load {self.name}: {one_line(str(error), 300)}") from None
        return self._model


class HostedEmbedder:
    """On any server with OpenAI's /embeddings."""

    def __init__(self, name: str, url: str | None, environment: Mapping[str, str]) -> None:
        kind, _, self._model = name.partition(":")
        if kind not in PROVIDERS or kind == "anthropic" or not self._model:
            raise ConfigError(
                f"Unknown embedder {name!r}. Write local:MODEL, or openai:MODEL for any server like OpenAI's."
            )
        self.name = name
        self._url = url or address(PROVIDERS[kind], environment)[0]
        self._key = environment.get("EMBEDDER_API_KEY" if url else f"{PROVIDERS[kind].prefix}_API_KEY", "").strip()
        self._client: Any = None

    def embed(self, texts: Sequence[str], *, are_queries: bool) -> Sequence[Sequence[float]]:
        import openai

        settings: dict[str, Any] = dict(base_url=self._url, api_key=self._key or "none", timeout=REQUEST_SECONDS)
        self._client = self._client or openai.OpenAI(**settings)
        try:
            client = self._client.with_options(max_retries=1 if are_queries else 5)
            data = client.embeddings.create(model=self._model, input=[*texts], encoding_format="float").data
            vectors = [[*map(float, each.embedding)] for each in sorted(data, key=lambda each: each.index or 0)]
        except Exception as error:
            cause = one_line(str(error).replace(self._key or "\0", "***"), 300)
            raise TenfoldError(f"The embedder {self.name} failed: {cause}") from None
        if len(vectors) != len(texts) or len({*map(len, vectors)}) != 1:
            raise TenfoldError(f"The embedder {self.name} did not give one vector for each text.")
        return vectors


def open_embedder(name: str, url: str | None, environment: Mapping[str, str]) -> LocalEncoder | HostedEmbedder:
    if name.startswith("local:"):
        return LocalEncoder(name, "SentenceTransformer")
    return HostedEmbedder(name, url, environment)
