"""What a request can ask of the process around it."""

from collections.abc import Sequence

from suggestry.search.terms import Hits


class Services:
    """What a request can ask of the process around it. Outside a worker there is no index, query or trace."""

    async def search(self, text: str, limit: int, is_interest: bool) -> Hits:
        return []

    async def search_by_meaning(self, text: str, limit: int) -> Hits:
        return []

    async def embed_new_items(self) -> None:
        """Wait until the items that have just been put have their vectors, unless they are many."""

    async def stream_list(self, name: str, user_id: str, client: str | None) -> list[str] | None:
        """The ids that a continuous query gives a user. None if the query is not running."""
        return None

    async def stream_ratings(self, name: str, user_id: str, item_ids: Sequence[str]) -> list[float] | None:
        """What it predicts for these items: nothing for a user whom it does not know, and None if it is not running."""
        return None

    async def last_visit(self, user_id: str, client: str | None, before: float) -> list[str]:
        """The ids on the first page that the user last got from this client."""
        return []
