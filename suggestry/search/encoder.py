"""A sentence embedding model, run by ONNX Runtime."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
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


def item_text(item: Mapping[str, Any]) -> str:
    """What is embedded of an item."""
    return "\n".join(filter(None, (item["title"], item["text"])))[:_MOST_CHARACTERS]


class Encoder:
    """Any number of threads may use it at once."""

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
        pooling = json.loads((folder / _POOLING).read_bytes()) if (folder / _POOLING).exists() else {}
        self._by_first_token = pooling.get("pooling_mode_cls_token", False)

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
        return np.asarray(tokens[:, 0] if self._by_first_token else tokens.mean(axis=1), np.float32)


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
    """Once a host has a model, it does not ask the hub again. So the model cannot change under its vectors."""
    if Path(model).is_absolute():
        return Path(model)
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError

    if not isinstance(weights := try_to_load_from_cache(model, _WEIGHTS), str):
        hf_hub_download(model, _TOKENIZER)
        with suppress(EntryNotFoundError):
            hf_hub_download(model, _POOLING)
        weights = hf_hub_download(model, _WEIGHTS)
    return Path(weights).parents[1]
