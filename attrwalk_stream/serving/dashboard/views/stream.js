import { get } from "../api.js";
import { lineChart, seconds } from "../chart.js";
import { bar, card, count, heading, html, isDate, show, table, tiles, when } from "../dom.js";

export default function stream(page) {
  const about = heading(page, "Stream");
  const figures = page.appendChild(html("dl", { class: "tiles" }));
  const rate = lineChart(card(page, "Rate", "Events committed each second"), { ifEmpty: "Measuring…", height: 160 });
  const lag = lineChart(card(page, "Lag", "Records that wait in the source"), { ifEmpty: "Measuring…", height: 160 });
  const accuracy = lineChart(
    card(
      page,
      "Live accuracy",
      "Average precision on sampled events, each scored before it was applied. 0.5 is chance.",
    ),
    { ifEmpty: "This takes a few hundred events.", format: (value) => value.toFixed(2), fromZero: false, height: 260 },
  );
  const stages = card(page, "Stage times", "Where this run's time has gone");
  const arrival = card(page, "Order of arrival", "How far behind the watermark events arrive. All of them are scored.");
  const reasons = card(page, "Dead letters", "Records that could not be used, by reason");
  const letters = card(page, "The latest of them", "attrwalk export dead-letters gives them all");

  return async (status) => {
    show(about, [status.reading, status.watermark], ([reading, watermark]) => [
      reading ? `Reading ${reading}. ` : "Nothing is being read now. ",
      ...(watermark
        ? ["The watermark, the time that recent events agree on, is ", when(watermark), isDate(watermark) ? " UTC." : "."]
        : ["attrwalk run adds events."]),
    ]);
    const counts = { Events: status.events, Nodes: status.nodes, Edges: status.edges, Roles: status.roles };
    const all = Object.entries({ ...counts, Lag: status.lag === undefined ? 0 : status.lag, "Dead letters": status.dead_letters });
    show(figures, Object.fromEntries(all.map(([name, value]) => [name, value === null ? "unknown" : count(value)])), tiles);
    show(arrival, [status.behind_seconds ?? 0, status.late ?? 0, status.held ?? 0, status.watermark], arrivalTable);
    show(stages, status.stage_seconds ?? {}, stageTable);

    const now = await get("stream");
    for (const [draw, label, name] of [
      [rate, "Events a second", "rate"],
      [lag, "Records", "lag"],
    ]) {
      const line = { label, colour: "var(--accent)", values: now.samples.map((sample) => sample[name]) };
      draw(
        now.samples.map((sample) => sample.time),
        [line],
        { utc: false },
      );
    }
    accuracy(
      now.accuracy.map((reading) => seconds(reading.ts)),
      [
        { label: "Model", colour: "var(--accent)", values: now.accuracy.map((reading) => reading.ap) },
        {
          label: "Recency baseline",
          colour: "var(--warn)",
          dash: [6, 4],
          values: now.accuracy.map((r) => r.baseline_ap),
        },
      ],
      { dated: isDate(status.newest) },
    );
    const byReason = [
      ["Reason", (row) => row.reason, "prose"],
      ["Records", (row) => count(row.count), "number"],
    ];
    show(reasons, now.reasons, (rows) => table(rows, byReason, "Every record so far was good."));
    const place = (row) => (row.partition === null ? row.position : `${row.partition}:${row.position}`);
    const asSent = [
      ["Position", place],
      ["Record", (row) => html("code", {}, row.raw), "prose"],
    ];
    show(letters, now.dead_letters, (rows) => table(rows, asSent, "None."));
  };
}

function arrivalTable([behind, late, held, watermark]) {
  const furthest = behind.toLocaleString("en", { maximumFractionDigits: 3 }) + (isDate(watermark) ? " s" : "");
  const rows = [
    ["The furthest behind, among recent events", furthest],
    ["Late events, too far behind to be learned from", count(late)],
    ["Events that wait for others to confirm their times", count(held)],
  ];
  const columns = [
    ["Measure", ([name]) => name, "prose"],
    ["Value", ([, value]) => value, "number"],
  ];
  return table(rows, columns);
}

function stageTable(byStage) {
  const rows = Object.entries(byStage)
    .sort((a, b) => b[1] - a[1])
    .filter(([, spent]) => spent >= 0.005);
  const columns = [
    ["Stage", ([stage]) => (stage === "read" ? "read, or wait" : stage)],
    ["Seconds", ([, spent]) => spent.toFixed(2), "number"],
    ["", ([, spent]) => bar(spent / rows[0][1])],
  ];
  return table(rows, columns, "Stages are timed while a run ingests.");
}
