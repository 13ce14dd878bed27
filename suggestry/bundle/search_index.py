"""A release's search index, unpacked into the cache that a host's processes share."""

from pathlib import Path

import polars as pl
import pyarrow as pa

from suggestry.bundle.manifests import format_of
from suggestry.bundle.release import Release
from suggestry.search.index import SearchIndex, build_index, documents


def open_index(release: Release, cache: Path) -> SearchIndex:
    def files() -> pa.Table:
        if format_of(release.manifest) == 1:  # It was indexed with another tokenizer.
            return build_index(documents(pl.DataFrame(release.parts["items"]))).to_arrow()
        return release.parts["search"]

    return SearchIndex(files, cache / release.manifest.parts["search"].checksum)
