import { get } from "../api.js";
import { card, choice, heading, html, isDate, nodeLink, show, table, when } from "../dom.js";

const PERIODS = {
  "": "all time",
  "1h": "the last hour",
  "1d": "the last day",
  "1w": "the last week",
  "30d": "the last 30 days",
};
const TYPES = [
  ["event", "Bursts and unlikely events", "Sudden activity, many new partners, or a run of links that were not expected"],
  ["weight", "Outsized weights", "Amounts far above the source's earlier ones, where events have them"],
  ["cycle", "Cycles", "Events that follow each other closely in time and amount, back to where they began"],
  ["pass-through", "Money passed on", "Amounts that leave soon after they arrive, nearly whole"],
  ["scatter-gather", "Scatter and gather", "Money that goes from one node to another through several in between"],
  ["role-change", "Unusual role changes", "Rare turns that lead far"],
  ["misfit", "Nodes that fit no role", "By the shape of their surroundings, beside nodes of the same degree"],
];

function explained({ reason, events }) {
  const list = html("ul", {}, ...events.map((event) => html("li", {}, event)));
  return html("div", {}, reason, events.length ? html("details", {}, html("summary", {}, "Events"), list) : "");
}

export default function anomalies(page, parameters) {
  heading(page, "Anomalies", "Each node is listed once, and being busy is not enough. Scores compare within a list.");
  const period = page.appendChild(
    html("div", { hidden: true }, choice("Events and changes of", "anomalies", parameters, "last", PERIODS)),
  );
  const lists = TYPES.map(([, title, note]) => card(page, title, note, ""));

  return async (status) => {
    period.hidden = !isDate(status.newest);
    const { results } = await get("anomalies", { k: 8, last: parameters.last });
    TYPES.forEach(([type], at) => {
      const columns = [
        ["Node", nodeLink],
        ["event", "weight"].includes(type) && ["With", (row) => nodeLink({ node: row.partner, kind: row.partner_kind })],
        type !== "misfit" && ["When", (row) => when(row.ts)],
        ["Score", (row) => row.score.toFixed(1), "number"],
        ["Why", explained, "prose"],
      ];
      const rows = results.filter((row) => row.type === type);
      show(lists[at], rows, () => table(rows, columns.filter(Boolean), "Nothing stands out so far."));
    });
  };
}
