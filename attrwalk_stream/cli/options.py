"""Options that several commands share, so that each means the same everywhere."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from attrwalk_stream.errors import InputError

StoreOption = Annotated[str | None, Parameter(help="The store's folder. Default: attrwalk-store.")]
JsonOption = Annotated[bool, Parameter(name="--json", negative="", help="Print JSON.")]
ModelOption = Annotated[str | None, Parameter(help="Use this saved model, and train nothing.")]
OutputOption = Annotated[Path | None, Parameter(name=["--output", "-o"], help="Write a .csv or .parquet file.")]
RayOption = Annotated[
    str | None, Parameter(help="Spread the heavy work over the Ray cluster at this address, or auto.")
]
RegistryOption = Annotated[
    str | None, Parameter(help="The URL of the schema registry, for Avro, Protobuf and JSON Schema.")
]
Flag = Annotated[bool, Parameter(negative="")]
Switch = Annotated[bool | None, Parameter(negative="")]


@Parameter(name="*", group="Reading records")
@dataclass(frozen=True, kw_only=True)
class Reading:
    columns: str | None = None
    """The columns of a text file in order, such as ts,src,dst. A _ skips one."""
    fields: str | None = None
    """Your own names for fields, such as src=payer.id,dst=payee.id."""
    ops: str | None = None
    """Your own names for operations, such as c=add,d=delete,u=skip."""
    comments: bool | None = None
    """Whether a line that starts with # or % is a comment, where it could be an id."""
    header: bool | None = None
    """Whether a text file's first row names its columns. Default: detected."""
    delimiter: str | None = None
    """What separates the columns: one or more characters, tab or space. Default: detected."""
    encoding: str | None = None
    """The text encoding, such as cp1252 or utf-16. Default: utf-8."""
    decimal: str | None = None
    """The decimal mark, . or , where the numbers do not show it."""
    date_order: str | None = None
    """dmy, mdy or ymd, where dates such as 01/02/2026 do not show it."""
    date_format: str | None = None
    """How times are spelled, in strptime's codes such as `%d/%m/%Y-%H:%M`; or serial, for a spreadsheet's days."""
    ids: str | None = None
    """integer makes 2.0 the same id as 2, and text keeps them apart."""
    sheet: str | None = None
    """The sheet to read, where a workbook has several."""


@Parameter(name="*", group="Reading records")
@dataclass(frozen=True, kw_only=True)
class Checking:
    time_unit: str | None = None
    """The unit of numeric times: s, ms, us or ns. Default: whichever gives plausible dates."""
    skip_bad: Switch = None
    """Skip bad records instead of stopping."""


@Parameter(name="*", group="Roles and walks")
@dataclass(frozen=True, kw_only=True)
class MethodOptions:
    phi: str | None = None
    """How attributes map to roles: factor (the default), bins, label, or for a graph file identity."""
    attributes: str | None = None
    """The attributes that φ reads, such as orbits,weights,neighbours,own or degree,own.age."""
    label: str | None = None
    """With --phi label, the node attribute whose value is the role. With --protocol labels, the column of cases."""
    delta: float | None = None
    """The share of the remaining nodes in each bin, with --phi bins. Default: 0.5."""
    max_roles: int | None = None
    """The maximum number of roles. Default: 128, and fewer on a small graph."""
    walk: str | None = None
    """node2vec (the default), deepwalk or line; for a graph file also line1 or line2 (first or second order only)."""
    p: Annotated[float | None, Parameter(name=["--p", "-p"])] = None
    """node2vec's return parameter. Default: 1."""
    q: Annotated[float | None, Parameter(name=["--q", "-q"])] = None
    """node2vec's in-out parameter. Default: 1."""
    weighted: bool | None = None
    """Walks follow the weights, which must not be negative."""
    dimensions: int | None = None
    """The length of a role's vector. Default: 32."""
    seed: int | None = None
    """The seed of all learning. Default: 0."""


@Parameter(name="*", group="Shaping a new store")
@dataclass(frozen=True, kw_only=True)
class Shaping:
    window: str | None = None
    """Edges expire this long after their last add, such as 30d. Default: never."""
    retention: str | None = None
    """How long the log, pairs' history and idle nodes are kept. Default: twice the window."""
    undirected: bool | None = None
    """Treat a→b and b→a as the same edge."""
    bipartite: bool | None = None
    """Sources and destinations are nodes of two kinds, even where ids coincide."""
    kinds: str | None = None
    """Your names for the two kinds, such as user,item. It implies --bipartite. Default: src,dst."""
    structural: bool | None = None
    """Roles come from the graph's structure alone, without recent activity."""
    directed_walks: bool | None = None
    """Walks follow the events' direction."""
    method: MethodOptions | None = None


@Parameter(name="*", group="Kafka")
@dataclass(frozen=True, kw_only=True)
class Kafka:
    schema_registry: RegistryOption = None
    standby: Switch = None
    """Read and answer queries, but publish nothing. Started again without this, the store takes over publishing."""
    group: str | None = None
    """The consumer group that mirrors the store's offsets. Default: attrwalk- and the store's id."""
    accept_gap: Switch = None
    """Go on although the stored offsets are gone, the log was truncated or the topic was recreated."""
    role_topic: str | None = None
    """Send role changes to this topic: a name on the source's brokers, or a kafka:// address."""
    surprise_topic: str | None = None
    """Send each event's surprise score to this topic."""
    feature_topic: str | None = None
    """Send each event's row of `attrwalk features` to this topic."""
    dead_letter_topic: str | None = None
    """Send dead letters to this topic."""


@Parameter(name="*", group="Serving")
@dataclass(frozen=True, kw_only=True)
class Listening:
    port: int | None = None
    """Serve the HTTP API and the dashboard on this port; 0 takes a free one. Default for serve and demo: 8000."""
    host: str | None = None
    """The address to listen on. A non-loopback address needs a secret in ATTRWALK_TOKEN. Default: 127.0.0.1."""
    allow_host: Annotated[tuple[str, ...], Parameter(negative="", show_default=False)] = ()
    """Another host name to accept, such as a proxy's. This also requires ATTRWALK_TOKEN."""

    def address(self, usual_port: int | None = None) -> dict[str, Any]:
        if self.port is None and usual_port is None:
            raise InputError("--host and --allow-host need --port")
        port = usual_port if self.port is None else self.port
        return {"port": port, "allowed_hosts": list(self.allow_host)} | ({"host": self.host} if self.host else {})


def store_folder(store: str | None) -> Path:
    from attrwalk_stream.settings import configured

    return configured({"store": store})[0]


def flags(*groups: object) -> dict[str, Any]:
    """Return the options of these groups, including nested groups, as one flat dict."""
    given = {name: value for group in groups if group for name, value in vars(group).items()}
    return given | flags(method) if (method := given.pop("method", None)) else given
