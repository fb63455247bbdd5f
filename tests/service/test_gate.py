import json
import pickle

import pytest
from prometheus_client.parser import text_string_to_metric_families
from websockets.exceptions import InvalidStatus

from morf_dist import UsageError
from morf_dist.core.storage import Unavailable
from morf_dist.service import failures, limits
from morf_dist.service.tokens import Tokens
from tests.service.servers import SEARCH_TOKEN, TOKEN, TOKENS, bearer, photo

SEARCHES = {"/identify", "/identify/batch", "/verify", "/preview", "/state"}


def closed_routes(client):
    paths = client.get("/openapi.json").json()["paths"]
    routes = {(method, path) for path, methods in paths.items() for method in methods}
    assert len(routes) >= 10
    return routes - {("get", "/health")} | {("get", "/openapi.json"), ("get", "/no/such")}


@pytest.mark.parametrize(
    "value", [None, "Bearer", f"Bearer {TOKEN[:-1]}", f"Basic {TOKEN}", b"Bearer \xff\xfe"]
)
def test_only_health_and_the_page_do_without_a_token(client, value):
    routes = closed_routes(client)
    client.headers = {"Authorization": value} if value else {}
    for method, path in routes:
        assert client.request(method, path).status_code == 401, path
    for path in "/health", "/", "/page.js", "/page.css", "/icon.svg":
        assert client.get(path).status_code == 200


def test_a_stream_needs_a_token(server):
    with pytest.raises(InvalidStatus, match="403"), server.stream(token="wrong"):
        pass


def test_the_search_token_only_searches(client):
    for method, path in closed_routes(client):
        query = {"subject": "Ada"} if path in ("/verify", "/people") else {}
        response = client.request(
            method,
            path,
            params=query,
            content=photo(0) if method == "post" else None,
            headers=bearer(SEARCH_TOKEN),
        )
        assert response.status_code == (200 if path in SEARCHES else 403), path


@pytest.mark.parametrize(
    "variables",
    [{}, {"MORF_TOKEN": "short"}, TOKENS | {"MORF_SEARCH_TOKEN": TOKEN}, {"MORF_TOKEN": "é" * 20}],
)
def test_weak_tokens_are_refused(variables):
    with pytest.raises(UsageError, match="MORF_TOKEN"):
        Tokens.read(variables)


def test_a_token_from_a_file_works_and_is_not_kept():
    tokens = Tokens.read({"MORF_TOKEN": f"{TOKEN}\n"})
    assert tokens.right(f"bearer {TOKEN}")
    assert not tokens.right("Bearer ")
    assert TOKEN.encode() not in pickle.dumps(tokens)


def test_a_long_queue_refuses_searches_alone(client, monkeypatch):
    monkeypatch.setattr(limits, "WAITING_IMAGES_PER_CORE", 0)
    for path in "/identify", "/identify/batch", "/verify?subject=Ada":
        assert client.post(path, content=photo(0)).status_code == 503
    assert client.get("/people").status_code == 200


def test_metrics_count_requests_and_hold_no_names(client):
    def samples():
        families = text_string_to_metric_families(client.get("/metrics").text)
        return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}

    key = "morf_requests_total", "verify", "200"
    before = samples().get(key, 0)
    client.post("/verify?subject=Ada", content=photo(0))
    client.get("/people/Ada")
    after = samples()
    assert (after[key], after["morf_people",]) == (before + 1, 4)
    assert "Ada" not in str(after)


@pytest.mark.parametrize("path", ["/identify", "/identify/batch"])
def test_the_search_token_cannot_list_the_gallery(client, path):
    def search(top_k, token):
        return client.post(path, params={"top_k": top_k}, content=b"x", headers=bearer(token))

    assert search(10, SEARCH_TOKEN).status_code == search(10_000, TOKEN).status_code == 200
    refused = search(11, SEARCH_TOKEN)
    assert refused.status_code == 403
    assert "top_k is at most 10" in refused.json()["error"]


def test_nor_can_it_on_a_stream(server):
    with server.stream("top_k=11") as stream:
        assert "top_k is at most 10" in json.loads(stream.recv(30))["error"]
    with server.stream("top_k=11", TOKEN) as stream:
        stream.send(photo(0))
        assert json.loads(stream.recv(30))["results"][0]["subject"] == "Ada"


def test_an_outage_of_the_store_is_worth_a_retry():
    response = failures.response(Unavailable("the store is down"))
    assert (response.status_code, response.headers["Retry-After"]) == (503, "1")


def test_an_unexpected_error_keeps_its_message_to_itself(caplog):
    response = failures.response(KeyError("Ada"))
    assert response.status_code == 500
    assert "KeyError" in caplog.text
    assert "Ada" not in caplog.text + response.body.decode()
