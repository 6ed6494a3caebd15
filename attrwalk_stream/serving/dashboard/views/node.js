import { get } from "../api.js";
import {
  card,
  choice,
  count,
  empty,
  heading,
  html,
  nodeLink,
  roleColour,
  roleLink,
  route,
  show,
  svg,
  table,
  tiles,
  when,
} from "../dom.js";
import { graphletProfile } from "./graphlets.js";

const [WIDTH, HEIGHT, RADIUS, LONGEST_LABEL] = [560, 500, 140, 12];
const ROLE = ["Role", (row) => roleLink(row.role)];

/** Lists what the search finds, until that is exactly one node. */
export default function node(page, parameters) {
  const text = parameters.node ?? "";
  const own = page.appendChild(html("div", { class: "page" }));
  heading(own, text ? `Nodes like “${text}”` : "Node", "Search by id, or choose one.");
  const list = card(own, text ? "Matches" : "The most active", "", "");
  let fillDetails;

  return async () => {
    try {
      if (fillDetails) return await fillDetails();
    } catch (error) {
      if (error.status === 404 && own.isConnected) return dispatchEvent(new Event("hashchange")); // it was erased
      throw error;
    }
    const { results } = await get("search", { text, k: 25 });
    const exact = results.filter((row) => row.node === text && (!parameters.kind || row.kind === parameters.kind));
    if (exact.length === 1 && own.isConnected) {
      own.replaceChildren();
      fillDetails = details(own, { node: text, kind: exact[0].kind }, parameters);
      return fillDetails();
    }
    const columns = [["Node", nodeLink], ROLE, ["Partners", (row) => count(row.degree), "number"]];
    show(list, results, (rows) =>
      table(rows, columns, text ? "No node's id holds that text." : "There are no nodes yet."),
    );
  };
}

function details(page, named, parameters) {
  const about = heading(page, named.node);
  const figures = page.appendChild(html("dl", { class: "tiles" }));
  const predicted = card(
    page,
    "Predicted links",
    "The likeliest next partners. Scores rank; they are not probabilities.",
  );
  predicted.before(
    html(
      "div",
      { class: "controls" },
      choice("Among", "node", parameters, "among", { "": "all nodes", new: "new partners" }),
    ),
  );
  const around = card(page, "Neighbourhood", "The partners that it has lately had most to do with, coloured by role");
  const profile = card(page, "Graphlet profile", "How many times the node is the large dot of each shape", "");
  const history = card(page, "Role history", "As learning steps found it, the latest first");
  const alike = card(page, "Similar nodes", "By their vectors, and then by attributes");

  return async () => {
    const wish = { ...named, k: 5, explain: true, new_only: parameters.among === "new" };
    const [found, best] = await Promise.all([get("node", named), get("recommend", wish)]);
    const { degree, orbit_3: triangles, sent, received } = found.attributes;
    const traits = Object.entries({ kind: found.kind, ...found.own }).filter(([, value]) => value !== undefined);
    show(about, [found.role, traits], () => [
      roleLink(found.role),
      ...traits.slice(0, 12).map(([name, value]) => ` · ${name}: ${value}`),
    ]);
    show(
      figures,
      {
        Partners: count(degree),
        Triangles: count(triangles),
        "Events sent": count(sent),
        "Events received": count(received),
      },
      tiles,
    );
    const why = [
      ["Node", nodeLink],
      ["Score", (row) => row.score.toFixed(3), "number"],
      ["Why", (row) => row.reasons.join("; "), "prose"],
    ];
    show(predicted, best.results, (rows) => table(rows, why, "There is no other node to link to."));
    show(around, [found.role, found.neighbours, found.links], () =>
      degree ? neighbourhood(found) : empty("It has no live edges."),
    );
    show(profile, found.attributes, graphletProfile);
    const stays = [
      ROLE,
      ["Since", (row) => when(row.since)],
      ["", (row) => (row.by_refit ? "when roles were refitted" : "")],
    ];
    show(history, found.history, (rows) => table(rows, stays, "No learning step has come since it appeared."));
    const { results } = await get("similar", { ...named, k: 6 });
    const apart = ["Distance in attributes", (row) => row.attribute_distance.toFixed(2), "number"];
    show(alike, results, (rows) =>
      table(rows, [["Node", nodeLink], ROLE, apart], "There is no other node of its kind."),
    );
  };
}

/** The head of an arrow from one point to another, which ends `gap` short of it. */
function arrowhead([x1, y1], [x2, y2], gap, opacity) {
  const degrees = (Math.atan2(y2 - y1, x2 - x1) * 180) / Math.PI;
  const transform = `translate(${x2} ${y2}) rotate(${degrees}) translate(${-gap})`;
  return svg("polygon", { points: "0,0 -8,3.5 -8,-3.5", transform, opacity });
}

function weights({ outgoing, incoming }, directed) {
  const ways = directed ? { "Weight to it": outgoing, "Weight from it": incoming } : { Weight: outgoing };
  return Object.entries(ways)
    .filter(([, edge]) => edge)
    .map(([name, { weight, ts }]) => `\n${name}: ${weight?.toLocaleString("en")}, last added ${when(ts)}`);
}

function neighbourhood({ role, directed, neighbours, links }) {
  const byRole = neighbours.toSorted((a, b) => a.role - b.role || a.node.localeCompare(b.node));
  const angles = neighbours.map(
    (other) => (2 * Math.PI * (byRole.indexOf(other) + 0.5)) / neighbours.length - Math.PI / 2,
  );
  const at = (place, radius = RADIUS) => [radius * Math.cos(angles[place]), radius * Math.sin(angles[place])];
  const line = ([x1, y1], [x2, y2], opacity) => svg("line", { x1, y1, x2, y2, opacity });
  const size = (place) => Math.min(4 + Math.log2(neighbours[place].degree), 13);
  const arrowheads = () => [
    links.map(([a, b]) => arrowhead(at(a), at(b), size(b) + 1, 0.3)),
    neighbours.map(({ outgoing, incoming }, place) => [
      outgoing && arrowhead([0, 0], at(place), size(place) + 1, 1),
      incoming && arrowhead(at(place), [0, 0], 36, 1), // nearer to the centre, they would overlap
    ]),
  ];
  const dots = neighbours.map((other, place) => {
    const [[cx, cy], [x, y]] = [at(place), at(place, RADIUS + 17)];
    const turn = neighbours.length > 10 ? (angles[place] * 180) / Math.PI + (x < 0 ? 180 : 0) : 0;
    const letters = [...other.node];
    const label = letters.length > LONGEST_LABEL ? `${letters.slice(0, LONGEST_LABEL - 1).join("")}…` : other.node;
    return svg(
      "a",
      { href: route("node", { node: other.node, kind: other.kind }) },
      svg("title", {}, `${other.node}: role ${other.role}, ${count(other.degree)} partners`, weights(other, directed)),
      svg("circle", { cx, cy, r: size(place), fill: roleColour(other.role) }),
      svg(
        "text",
        { transform: `translate(${x} ${y}) rotate(${turn})`, dy: 4, "text-anchor": x < 0 ? "end" : "start" },
        label,
      ),
    );
  });
  return svg(
    "svg",
    { class: "drawing", viewBox: `${-WIDTH / 2} ${-HEIGHT / 2} ${WIDTH} ${HEIGHT}`, "aria-label": "Its neighbours" },
    links.map(([a, b]) => line(at(a), at(b), 0.2)),
    neighbours.map((_, place) => line([0, 0], at(place), 0.55)),
    directed && arrowheads(),
    svg("g", { class: "chosen" }, svg("circle", { r: 14, fill: roleColour(role) })),
    dots,
  );
}
