"""No route ignores part of a request."""

from contextlib import closing
from typing import Annotated

import pytest
from fastapi import APIRouter, Depends, Query

from morf_dist.execution.in_process import InProcess
from morf_dist.service.app import create_app
from morf_dist.service.backend import Backend, Settings
from morf_dist.service.listener import free_address, listening
from morf_dist.service.tokens import Tokens
from tests.service.servers import PEOPLE, TOKENS, Server


def test_every_route_refuses_an_unknown_parameter(client):
    paths = client.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path, methods in paths.items() for method in methods]
    for method, path in [*routes, ("get", "/openapi.json"), ("get", "/")]:
        response = client.request(method, path, params={"colour": "red"})
        assert response.status_code == 400, path
        assert "unknown parameter 'colour'" in response.json()["error"]


@pytest.mark.parametrize(
    ("query", "body", "cause"),
    [
        ("subject=Ada&picture=abc", None, "'picture'; this route takes subject"),
        ("subject=Ada&picture", None, "'picture'"),
        ("subject=Ada&subject=Dara", None, "'subject' is given more than once"),
        ("subject=Ada", b"picture=abc", "no body"),
    ],
)
def test_a_removal_that_is_not_understood_erases_nobody(client, query, body, cause):
    response = client.request("DELETE", f"/people?{query}", content=body)
    assert response.status_code == 400
    assert cause in response.json()["error"]
    assert client.get("/people").json()["people"] == PEOPLE


def test_a_new_route_is_covered_without_asking(tmp_path):
    def paging(page: int = 0):
        return page

    router = APIRouter()

    @router.get("/new")
    def new(page: Annotated[int, Depends(paging)], tags: Annotated[list[str], Query(alias="tag")]):
        return [page, tags]

    address = free_address("127.0.0.1", 0)
    with closing(Backend(Settings(str(tmp_path / "gallery")), InProcess())) as backend:
        app = create_app(backend, Tokens.read(TOKENS))
        app.include_router(router)
        with listening(app, address), Server(address.url).client() as client:
            assert client.get("/new?page=2&tag=a&tag=b").json() == [2, ["a", "b"]]
            assert client.get("/new?tag=a&tags=b").status_code == 400
            assert client.get("/new?tag=a&page=1&page=2").status_code == 400
