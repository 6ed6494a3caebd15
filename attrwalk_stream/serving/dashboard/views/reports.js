import { get } from "../api.js";
import { card, heading, html, queryOf, show, table, when } from "../dom.js";

export default function reports(page) {
  heading(page, "Reports", "How well the store's future was predicted from its past, beside the baselines.");
  const list = card(page, "Kept in the store", "The latest first", "");
  const columns = [
    ["Report", ({ name }) => html("a", { href: `v1/report${queryOf({ name })}` }, name)],
    ["Written (UTC)", ({ written }) => when(new Date(1000 * written).toISOString())],
  ];
  const command = html("code", {}, "attrwalk evaluate --store DIR --keep-report");

  return async () => {
    const { results } = await get("reports");
    show(list, results, (rows) =>
      table(rows, columns, "None yet. A deployment writes one each day, and so does ", command),
    );
  };
}
