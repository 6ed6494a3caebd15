"""The API's bodies, as its OpenAPI document describes them."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictFloat, StrictInt

MOST_PAIRS, MOST_RESULTS, LONGEST_ID = 10_000, 1_000, 1_024
MOST_NODES, MOST_RESULTS_IN_ALL, MOST_EXCLUDED = 1_000, 10_000, 10_000
Text = Annotated[str, Field(min_length=1, max_length=LONGEST_ID)]
Value = Annotated[str, Field(max_length=LONGEST_ID)] | StrictBool | StrictInt | StrictFloat


AnomalyType = Literal["event", "weight", "cycle", "pass-through", "scatter-gather", "role-change", "misfit"]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Pair(Body):
    src: Text | StrictInt
    dst: Text | StrictInt
    ts: Text | StrictInt | StrictFloat | None = Field(None, description="Default: just after the newest event.")
    src_kind: Text | None = None
    dst_kind: Text | None = None


class Pairs(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"pairs": [{"src": "alice", "dst": "bob"}]}]})

    pairs: list[Pair] = Field(max_length=MOST_PAIRS, fail_fast=True)


class NextEvents(Pairs):
    pairs: list[Pair] = Field(max_length=MOST_RESULTS, fail_fast=True)


class ManyNodes(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"nodes": ["alice", "bob"], "k": 3}]})

    nodes: list[Text | StrictInt] = Field(max_length=MOST_NODES, fail_fast=True)
    k: int = Field(10, ge=1, le=MOST_RESULTS, description=f"Times the number of nodes, at most {MOST_RESULTS_IN_ALL}.")
    kind: Text | None = Field(None, description="The kind of all `nodes`.")
    new_only: bool = False
    exclude: list[Text | StrictInt] = Field([], max_length=MOST_EXCLUDED, fail_fast=True)
    where: dict[Text, Value | list[Value]] = Field({}, description="By own attribute: a value, or any of several.")
    type: Text | None = Field(None, description="Rank for an event of this type.")
    explain: bool = False


class Problem(BaseModel):
    detail: str


class Answer(BaseModel):
    commit: int = Field(description="The commit that this answer reflects, identified by its total event count.")
    revision: int = Field(description="The number of refits and erasures requested by users. They add no events.")


class Named(BaseModel):
    node: str
    kind: str | None = None


class Recommendation(Named):
    score: float
    reasons: list[str] | None = None


class RecommendationList(Named):
    known: bool = Field(description="False if the node has no events. It then gets the results for any new node.")
    results: list[Recommendation]


class Recommendations(Answer, RecommendationList):
    pass


class RecommendationLists(Answer):
    lists: list[RecommendationList] = Field(description="One for each of `nodes`, in their order.")


class Scores(Answer):
    scores: list[float]


class Features(Answer):
    results: list[dict[str, float | None]] = Field(description="For each pair, its features by name.")


class Member(Named):
    role: int
    degree: int


class Nodes(Answer):
    results: list[Member]


class Stay(BaseModel):
    role: int
    since: str | None
    by_refit: bool = Field(description="True if a refit changed the role. The node itself may not have changed.")


class Direction(BaseModel):
    weight: float | None
    ts: str = Field(description="The time of its last add.")


class Neighbour(Member):
    outgoing: Direction | None = Field(description="The edge to this neighbour, or null if that is not live.")
    incoming: Direction | None = Field(description="The edge from this neighbour, or null if that is not live.")


class Node(Answer, Member):
    attributes: dict[str, int | float | None]
    own: dict[str, Any]
    vector: list[float]
    history: list[Stay] = Field(description="Its recent roles, as assigned at learning steps, newest first.")
    directed: bool = Field(description="If false, `outgoing` equals `incoming`, and `links` has each edge once.")
    neighbours: list[Neighbour] = Field(description="The neighbours with which it has the most recent activity.")
    links: list[tuple[int, int]] = Field(description="The edges among `neighbours`, as indices: [source, destination].")


class Alike(Named):
    role: int
    vector_distance: float
    role_distance: float
    attribute_distance: float


class Similar(Answer):
    node: str
    results: list[Alike]


class Role(BaseModel):
    role: int
    size: int
    description: str
    examples: list[str]
    example_kinds: list[str] | None = None
    links_to: list[int]
    turns_into: list[int]
    vector: list[float]
    position: tuple[float, float] = Field(description="The vector's first two principal components.")


class Flow(BaseModel):
    from_role: int
    to_role: int
    count: int


class Sizes(BaseModel):
    times: list[str]
    by_role: dict[str, list[int]]


class Roles(Answer):
    results: list[Role]
    flows: list[Flow]
    sizes: Sizes


class Anomaly(Named):
    type: AnomalyType
    partner: str | None
    partner_kind: str | None = None
    ts: str | float | None
    score: float
    reason: str
    events: list[str] = Field(description="Up to ten of the events behind it: time, source → destination, weight.")


class Anomalies(Answer):
    results: list[Anomaly]


class Status(Answer):
    """The store's status, with every field of `attrwalk status --json`."""

    model_config = ConfigDict(extra="allow")

    events: int
    nodes: int
    edges: int
    roles: int
    dead_letters: int


class Health(Answer):
    state: Literal["caught up", "lagging", "stalled", "idle", "writer gone"] = Field(
        description="`idle` means that no source is being read, and `writer gone` that the writer was killed or failed."
    )
    lag: int | None = Field(description="Null while the writer is gone.")
    writer_gone_since: str | None = Field(None, description="When the writer was last alive, in ISO 8601.")


class Sample(BaseModel):
    time: float
    rate: float
    lag: int | None


class Stream(Answer):
    samples: list[Sample] = Field(description="One a second, for the last ten minutes.")
    accuracy: list[dict[str, str | float]]
    reasons: list[dict[str, str | int]]
    dead_letters: list[dict[str, str | int | None]]


class Report(BaseModel):
    name: str
    written: float


class Reports(BaseModel):
    results: list[Report]
