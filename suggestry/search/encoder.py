"""A sentence embedding model, run by ONNX Runtime."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from more_itertools import chunked

from suggestry.core.arrays import Scores
from suggestry.core.errors import SuggestryError

_MOST_CHARACTERS, _MOST_TOKENS = 2_000, 128
"""An article's opening says what it is about, and small models are trained on no more."""
_BATCH = 32
_TOKENIZER, _WEIGHTS, _POOLING = "tokenizer.json", "onnx/model.onnx", "1_Pooling/config.json"
_POOLERS: dict[str, Callable[[Any], Any]] = {
    "mean": lambda tokens: tokens.mean(axis=1),
    "max": lambda tokens: tokens.max(axis=1),
    "cls": lambda tokens: tokens[:, 0],
    "lasttoken": lambda tokens: tokens[:, -1],
}
"""The ways to make one vector of a text's token vectors, under the names that sentence-transformers gives them."""


def item_text(item: Mapping[str, Any]) -> str:
    """What is embedded of an item."""
    return "\n".join(filter(None, (item["title"], item["text"])))[:_MOST_CHARACTERS]


class Encoder:
    """A loaded model, which any number of threads may use at once."""

    def __init__(self, folder: Path, threads: int) -> None:
        """With 0 threads, it uses every core."""
        import onnxruntime  # A site with no model never pays for these.
        from tokenizers import Tokenizer, Truncation

        tokenizer = Tokenizer.from_file(folder / _TOKENIZER)
        tokenizer.padding, tokenizer.truncation = None, Truncation(_MOST_TOKENS)
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(folder / _WEIGHTS, options, ["CPUExecutionProvider"])
        self.pooling = _pooling_mode(folder / _POOLING)

    def embed(self, texts: Sequence[str]) -> Scores:
        """A row for each of some texts. Those of one length run together, so no time goes on padding."""
        by_length = defaultdict(list)
        for row, text in enumerate(texts):
            ids = self._tokenizer.encode(text[:_MOST_CHARACTERS]).ids or [0]
            by_length[len(ids)].append((row, np.array(ids, np.int64)))
        batches = [batch for alike in by_length.values() for batch in chunked(alike, _BATCH)]
        vectors = np.concatenate([self._run(np.stack([ids for _, ids in batch])) for batch in batches])
        return vectors[np.argsort([row for batch in batches for row, _ in batch])]

    def _run(self, ids: Any) -> Scores:
        offered = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        tokens = self._session.run(None, {each.name: offered[each.name] for each in self._session.get_inputs()})[0]
        return np.asarray(_POOLERS[self.pooling](tokens), np.float32)


def _pooling_mode(path: Path) -> str:
    """The file has either `"pooling_mode": "cls"` or, if it is older, `"pooling_mode_cls_token": true`."""
    config = json.loads(path.read_bytes()) if path.exists() else {}
    flags = (key for key, is_on in config.items() if is_on and key.startswith("pooling_mode_"))
    modes = config.get("pooling_mode") or [re.sub("^pooling_mode_|_tokens?$", "", flag) for flag in flags] or "mean"
    if (mode := modes if isinstance(modes, str) else " and ".join(modes)) not in _POOLERS:
        raise ValueError(f"it pools its tokens by {mode}, and only one of {', '.join(_POOLERS)} is supported.")
    return mode


@lru_cache(maxsize=1)
def load_encoder(model: str, threads: int = 0) -> Encoder:
    """From a folder's absolute path, or a name on the hub."""
    try:
        return Encoder(_folder(model), threads)
    except Exception as error:  # The three libraries have no base class in common.
        raise SuggestryError(
            f"The embedding model {model!r} cannot be loaded: {error}\n"
            "It must be a folder, or a name on the Hugging Face hub, that has tokenizer.json and onnx/model.onnx."
        ) from error


def _folder(model: str) -> Path:
    """The model's folder. A host that has it whole never asks the hub again, so its vectors stay comparable."""
    if Path(model).is_absolute():
        return Path(model)
    import huggingface_hub as hub

    cached = hub.try_to_load_from_cache(model, _TOKENIZER)
    folder = Path(cached if isinstance(cached, str) else hub.hf_hub_download(model, _TOKENIZER)).parent
    commit = folder.name
    if missing := _missing_files(model, commit):
        hub.snapshot_download(model, revision=commit, allow_patterns=missing)
        if missing := _missing_files(model, commit):  # The download raises nothing if the hub cannot be reached.
            raise OSError(f"the hub did not answer a request for {' and '.join(missing)}.")
    return folder


def _missing_files(model: str, commit: str) -> list[str]:
    """The needed files that are not in the cache. A model may have no pooling file, which its list of files shows."""
    import huggingface_hub as hub
    from huggingface_hub.errors import CachedRepoTreeNotFoundError

    wanted = {_WEIGHTS, _POOLING}
    with suppress(CachedRepoTreeNotFoundError):  # The first download leaves that list in the cache.
        wanted &= {file.path for file in hub.get_cached_repo_tree(model, revision=commit)}
    return [name for name in sorted(wanted) if hub.try_to_load_from_cache(model, name, revision=commit) is None]
