"""The HTTP routes. Node ids are query parameters, not path segments, so they can contain any text."""

from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from attrwalk_stream.errors import AttrwalkError, InputError, StoreError, UnknownError
from attrwalk_stream.queries.conditions import conditions_of, ids_of, parse_conditions
from attrwalk_stream.queries.json_values import Values
from attrwalk_stream.serving import schemas
from attrwalk_stream.serving.address import Address
from attrwalk_stream.serving.guard import Guard
from attrwalk_stream.serving.health import UNHEALTHY, RateSampler, with_state
from attrwalk_stream.serving.metrics import Metrics
from attrwalk_stream.serving.unknown_input import refuse_unknown_input
from attrwalk_stream.store.reports import kept_reports

type Ask = Callable[[str, Values], Values]
NodeId = Annotated[str, Query(min_length=1, max_length=schemas.LONGEST_ID, description="The node's id.")]
Kind = Annotated[
    str | None, Query(max_length=schemas.LONGEST_ID, description="The node's kind, if several kinds have this id.")
]
HowMany = Annotated[int, Query(ge=1, le=schemas.MOST_RESULTS)]
Excluded = Annotated[list[str], Query(default_factory=list, description="An id to leave out. It may be repeated.")]
Where = Annotated[
    list[str], Query(default_factory=list, description="NAME=VALUE, of an own attribute. It may be repeated.")
]
DASHBOARD = Path(__file__).with_name("dashboard")
PROBLEMS: dict[int | str, Any] = {code: {"model": schemas.Problem} for code in (400, 401, 403, 404, 413, 422, 503)}
REPORT_POLICY = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:"


def application(ask: Ask, folder: Path, address: Address, sampler: RateSampler) -> FastAPI:
    # FastAPI's documentation pages are off, because they load scripts from other hosts.
    app = FastAPI(
        title="attrwalk-stream",
        version=version("attrwalk-stream"),
        docs_url=None,
        redoc_url=None,
        responses=PROBLEMS,
        dependencies=[Depends(refuse_unknown_input)],
    )
    metrics = Metrics(lambda: with_state(ask("status", {})))
    app.include_router(_predictions(ask))
    app.include_router(_graph(ask))
    app.include_router(_operation(ask, folder, sampler, metrics))
    app.add_api_route("/", lambda: FileResponse(DASHBOARD / "index.html"), include_in_schema=False)
    app.mount("/assets", StaticFiles(directory=DASHBOARD))
    app.add_exception_handler(AttrwalkError, _explained)
    app.add_exception_handler(RequestValidationError, _explained)
    app.add_middleware(metrics.timing)
    app.add_middleware(Guard, address=address)
    return app


def _explained(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        # A misspelt field is also a missing one, and its spelling is the more useful to name.
        first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        code, detail = 422, f"{'.'.join(map(str, first['loc'][1:] or first['loc']))}: {first['msg']}"
    else:
        code, detail = (
            404 if isinstance(error, UnknownError) else 422 if isinstance(error, InputError) else 503,
            str(error),
        )
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, code)


def _with_plain_results(answer: Values) -> Values:
    return answer | {"results": answer["results"].to_pylist()}


def _as_text(pairs: list[schemas.Pair]) -> list[Values]:
    return [{name: None if value is None else str(value) for name, value in pair} for pair in pairs]


def _predictions(ask: Ask) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["predictions"])

    @router.get("/recommend", response_model=schemas.Recommendations)
    def recommend(
        *,
        node: NodeId,
        k: HowMany = 10,
        kind: Kind = None,
        new_only: bool = False,
        exclude: Excluded,
        where: Where,
        type: Annotated[str | None, Query(max_length=1_024, description="Rank for an event of this type.")] = None,
        explain: bool = False,
    ) -> Any:
        """Return a node's likeliest next links. `new_only` leaves out its earlier links, and `explain` adds reasons."""
        filters = {"new_only": new_only, "exclude": exclude, "where": parse_conditions(where), "type": type}
        answer = ask("recommend", {"node": node, "kind": kind, "k": k, "explain": explain} | filters)
        # Returning a Response skips model validation, which would cost the busiest route a second thread.
        return JSONResponse(_with_plain_results(answer))

    @router.post("/recommend", response_model=schemas.RecommendationLists)
    def recommend_many(body: schemas.ManyNodes) -> Any:
        """Return the likeliest next links of each of `nodes`, all as of one commit."""
        if len(body.nodes) * body.k > schemas.MOST_RESULTS_IN_ALL:
            raise InputError(f"nodes: their number times k must be at most {schemas.MOST_RESULTS_IN_ALL}")
        as_text = {"nodes": ids_of(body.nodes), "exclude": ids_of(body.exclude), "where": conditions_of(body.where)}
        answer = ask("recommend_many", dict(body) | as_text)
        return JSONResponse(answer | {"lists": list(map(_with_plain_results, answer["lists"]))})

    @router.post("/score", response_model=schemas.Scores)
    def score(body: schemas.Pairs) -> Any:
        """Return a score for each pair, in order. A higher score means that the pair is likelier to link next."""
        answer = ask("score", {"pairs": _as_text(body.pairs)})
        return answer | {"scores": answer["scores"]["score"].to_pylist()}

    @router.post("/features", response_model=schemas.Features)
    def features(body: schemas.NextEvents) -> Any:
        """Return the row of `attrwalk features` that each pair would have as the next event, in order."""
        answer = ask("features", {"pairs": _as_text(body.pairs)})
        return JSONResponse(_with_plain_results(answer))

    @router.get("/anomalies", response_model=schemas.Anomalies, response_model_exclude_unset=True)
    def anomalies(
        k: Annotated[int | None, Query(ge=1, le=schemas.MOST_RESULTS, description="Of each type. Default: 10.")] = None,
        type: schemas.AnomalyType | None = None,
        last: Annotated[str | None, Query(max_length=20, description="A period, such as 1d.")] = None,
        threshold: Annotated[float | None, Query(description="List the nodes that score this many bits.")] = None,
        budget: Annotated[
            int | None, Query(ge=1, le=schemas.MOST_RESULTS, description="The most nodes in all.")
        ] = None,
    ) -> Any:
        """Return the `k` most anomalous nodes for each type of anomaly, or with a threshold or a budget one list."""
        budget = budget or (None if threshold is None else schemas.MOST_RESULTS)
        return ask("anomalies", {"k": k, "type": type, "last": last, "threshold": threshold, "budget": budget})

    return router


def _graph(ask: Ask) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["graph"])

    @router.get("/node", response_model=schemas.Node, response_model_exclude_unset=True)
    def node(node: NodeId, kind: Kind = None) -> Any:
        """Return a node's attributes, role, vector, role history and closest neighbours."""
        return ask("node", {"node": node, "kind": kind})

    @router.get("/search", response_model=schemas.Nodes, response_model_exclude_unset=True)
    def search(text: Annotated[str, Query(max_length=schemas.LONGEST_ID)] = "", k: HowMany = 10) -> Any:
        """Return the nodes whose id contains `text`, or the most active nodes if `text` is empty."""
        return ask("search", {"text": text, "k": k})

    @router.get("/similar", response_model=schemas.Similar, response_model_exclude_unset=True)
    def similar(node: NodeId, k: HowMany = 10, kind: Kind = None) -> Any:
        """Return the nodes that are most similar to a given node."""
        return ask("similar", {"node": node, "kind": kind, "k": k})

    @router.get("/roles", response_model=schemas.Roles, response_model_exclude_unset=True)
    def roles() -> Any:
        """Return the roles, the commonest transitions between them, and their sizes over time."""
        return ask("roles", {})

    @router.get("/members", response_model=schemas.Nodes, response_model_exclude_unset=True)
    def members(role: Annotated[int, Query(ge=0, le=2**15)], k: HowMany = 10) -> Any:
        """Return a role's members, highest degree first."""
        return ask("members", {"role": role, "k": k})

    return router


def _operation(ask: Ask, folder: Path, sampler: RateSampler, metrics: Metrics) -> APIRouter:
    router = APIRouter(tags=["operation"])
    own_threads = CapacityLimiter(4)  # the default threads may all be waiting for a batch

    @router.get("/v1/status", response_model=schemas.Status)
    async def status() -> Any:
        """Return the store's counts as of the last commit, and the source's state. It never waits for a batch."""
        return with_state(await to_thread.run_sync(ask, "status", {}, limiter=own_threads))

    @router.get("/v1/stream", response_model=schemas.Stream)
    def stream() -> Any:
        """Return the ingest rate, lag and live accuracy over time, and the latest dead letters."""
        return ask("stream", {}) | {"samples": list(sampler.samples)}

    @router.get("/v1/reports", response_model=schemas.Reports)
    def reports() -> Any:
        """List the store's evaluation reports, newest first."""
        return {"results": [{"name": path.name, "written": path.stat().st_mtime} for path in kept_reports(folder)]}

    @router.get("/v1/report", response_class=FileResponse, responses={200: {"content": {"text/html": {}}}})
    def report(name: str) -> FileResponse:
        for path in kept_reports(folder):
            if path.name == name:
                return FileResponse(path, headers={"Content-Security-Policy": REPORT_POLICY})
        raise UnknownError(f"there is no report {name!r}")

    @router.get(
        "/healthz",
        response_model=schemas.Health,
        response_model_exclude_unset=True,
        responses={503: {"model": schemas.Health | schemas.Problem}},
    )
    @router.head("/healthz", include_in_schema=False)
    async def healthz(response: Response) -> Any:
        """Return 503 if ingest is stalled, its writer is gone or the store cannot be read. It needs no token."""
        try:
            answer = {"lag": 0} | await status()
        except AttrwalkError:
            raise StoreError("the store cannot be read; /v1/status says why") from None
        response.status_code = 503 if answer["state"] in UNHEALTHY else 200
        return answer

    @router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    async def prometheus() -> Response:
        return Response(
            await to_thread.run_sync(metrics.text, limiter=own_threads), media_type="text/plain; version=0.0.4"
        )

    return router
