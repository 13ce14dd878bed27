"""The peer of the API's benchmark: Litestar handlers that do nothing."""

from litestar import Litestar, get, post
from litestar.params import FromPath, JSONBody


@get("/v1/users/{user_id:str}/recommendations")
async def recommendations(user_id: FromPath[str]) -> dict[str, str]:
    return {"user_id": user_id}


@post("/v1/lists")
async def lists(data: JSONBody[dict[str, object]]) -> dict[str, str]:
    return {}


app = Litestar([recommendations, lists], logging_config=None)
