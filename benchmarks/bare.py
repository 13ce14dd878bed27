"""The peer of the API's benchmark: a Litestar handler that does nothing."""

from litestar import Litestar, get
from litestar.params import FromPath


@get("/v1/users/{user_id:str}/recommendations")
async def recommendations(user_id: FromPath[str]) -> dict[str, str]:
    return {"user_id": user_id}


app = Litestar([recommendations], logging_config=None)
