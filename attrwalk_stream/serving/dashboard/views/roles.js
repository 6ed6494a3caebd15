import { get } from "../api.js";
import { lineChart, seconds } from "../chart.js";
import {
  card,
  chips,
  count,
  empty,
  heading,
  isDate,
  nodeLink,
  roleColour,
  roleLink,
  route,
  show,
  svg,
  table,
} from "../dom.js";

const [WIDTH, HEIGHT, LINES, FLOWS, LABELS, MEMBERS] = [560, 380, 6, 12, 16, 25];
const DASHES = [undefined, [8, 4], [2, 3]]; // two roles' colours may be close
const NO_NODES = "There are no roles until the first events come.";

export default function roles(page, parameters) {
  const chosen = /^\d+$/.test(parameters.role) ? Number(parameters.role) : null;
  const about = heading(page, chosen === null ? "Roles" : `Role ${chosen}`);
  const map = card(
    page,
    "Map",
    "The role vectors' two main factors. Near roles behave alike, and a larger dot has more nodes.",
  );
  const members = chosen === null ? null : card(page, "Members", "Those with most partners first");
  const flows = card(page, "Flows", "The commonest turns, from the role on the left to the one on the right");
  const note = chosen === null ? "The largest roles, as learning steps found them" : "As learning steps found it";
  const sizes = lineChart(card(page, "Size over time", note, chosen === null ? "" : "half"), {
    ifEmpty: "There is nothing to draw yet.",
    height: chosen === null ? 210 : 330,
  });
  const list = card(page, "All roles", "The largest first", "");

  return async () => {
    const { results, flows: turns, sizes: past } = await get("roles");
    const own = results.find((role) => role.role === chosen);
    const gone = "This role has no members now.";
    const summary = `Roles with members: ${results.length}. The others await nodes like those of earlier events.`;
    about.textContent = chosen === null ? summary : own ? `${count(own.size)} nodes. ${own.description}.` : gone;
    show(map, results, (rows) => (rows.length ? roleMap(rows, chosen) : empty(NO_NODES)));
    const mine = turns.filter((turn) => chosen === null || [turn.from_role, turn.to_role].includes(chosen));
    show(flows, mine.slice(0, FLOWS), (rows) =>
      rows.length ? flowDiagram(rows) : empty("There have been no such turns so far."),
    );
    const drawn = (chosen === null ? results.slice(0, LINES) : [{ role: chosen }])
      .map(({ role }) => role)
      .filter((role) => past.by_role[role]);
    const lines = drawn
      .sort((a, b) => a - b)
      .map((role, at) => ({
        label: `Role ${role}`,
        colour: roleColour(role),
        dash: DASHES[at % 3],
        values: past.by_role[role],
      }));
    sizes(past.times.map(seconds), lines, { dated: isDate(past.times[0]) });
    show(list, results, roleTable);
    if (members) {
      const rows = own ? (await get("members", { role: chosen, k: MEMBERS })).results : [];
      const columns = [
        ["Node", nodeLink],
        ["Partners", (row) => count(row.degree), "number"],
      ];
      show(members, rows, () => table(rows, columns, gone));
    }
  };
}

function roleTable(rows) {
  const columns = [
    ["Role", (row) => roleLink(row.role)],
    ["Nodes", (row) => count(row.size), "number"],
    ["Description", (row) => row.description, "prose"],
    [
      "Such as",
      (row) => chips(row.examples.slice(0, 2).map((node, at) => nodeLink({ node, kind: row.example_kinds?.[at] }))),
    ],
    ["Links to", (row) => chips(row.links_to.map(roleLink))],
  ];
  return table(rows, columns, NO_NODES);
}

function roleMap(rows, chosen) {
  const [x, y] = [WIDTH, HEIGHT].map((length, axis) => {
    const values = rows.map((row) => row.position[axis]);
    const [low, span] = [Math.min(...values), Math.max(...values) - Math.min(...values)];
    return (row) => 45 + (span ? (row.position[axis] - low) / span : 0.5) * (length - 90);
  });
  const dots = rows.map((row, rank) => {
    const radius = 4 + (rows.length > 30 ? 16 : 26) * Math.sqrt(row.size / rows[0].size);
    const label = { x: x(row), y: y(row) - radius - 4, "text-anchor": "middle" };
    return svg(
      "a",
      // The table below reaches the same roles, so the keyboard need not pass through these.
      { href: route("roles", { role: row.role }), class: row.role === chosen && "chosen", tabindex: -1 },
      svg("title", {}, `Role ${row.role}, ${count(row.size)} nodes: ${row.description}`),
      svg("circle", { cx: x(row), cy: y(row), r: radius, fill: roleColour(row.role), "fill-opacity": 0.85 }),
      (rank < LABELS || row.role === chosen) && svg("text", label, row.role),
    );
  });
  return svg("svg", { class: "drawing", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, "aria-label": "Map of the roles" }, dots);
}

/** Stacks the turns by their role at one end. Returns where each begins, and each role's block. */
function stacked(turns, end, scale) {
  const roles = [...new Set(turns.map((turn) => turn[end]))];
  const gap = (HEIGHT - 20 - scale * turns.reduce((sum, turn) => sum + turn.count, 0)) / roles.length;
  const [tops, blocks] = [new Map(), []];
  let top = 10 + gap / 2;
  for (const role of roles) {
    const first = top;
    for (const turn of turns.filter((one) => one[end] === role)) {
      tops.set(turn, top);
      top += scale * turn.count;
    }
    blocks.push({ role, y: first, height: top - first });
    top += gap;
  }
  return { tops, blocks };
}

function flowDiagram(turns) {
  const scale = (0.55 * HEIGHT) / turns.reduce((sum, turn) => sum + turn.count, 0);
  const [from, to] = ["from_role", "to_role"].map((end) => stacked(turns, end, scale));
  const [left, right, middle] = [80, WIDTH - 80, WIDTH / 2];
  const bands = turns.map((turn) => {
    const [a, b] = [from, to].map(({ tops }) => tops.get(turn) + (scale * turn.count) / 2);
    const shape = {
      d: `M${left} ${a}C${middle} ${a} ${middle} ${b} ${right} ${b}`,
      "stroke-width": Math.max(scale * turn.count, 1),
    };
    const title = svg("title", {}, `Role ${turn.from_role} to ${turn.to_role}: ${count(turn.count)} times`);
    return svg("path", { ...shape, fill: "none", stroke: roleColour(turn.from_role), opacity: 0.4 }, title);
  });
  const ends = [
    [from, left - 8, -6, "end"],
    [to, right, 14, "start"],
  ].map(([{ blocks }, x, shift, anchor]) =>
    blocks.map(({ role, y, height }) =>
      svg(
        "a",
        { href: route("roles", { role }) },
        svg("rect", { x, y, width: 8, height: Math.max(height, 1), fill: roleColour(role) }),
        svg("text", { x: x + shift, y: y + height / 2 + 4, "text-anchor": anchor }, `Role ${role}`),
      ),
    ),
  );
  return svg(
    "svg",
    { class: "drawing", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, "aria-label": "Flows between roles" },
    bands,
    ends,
  );
}
