// Lines over time, drawn by uPlot.

import { compact, empty, isDate } from "./dom.js";

const HEIGHT = 210;
/** From the least number of seconds between ticks, as uPlot takes them. */
const TIME_TICKS = [
  [365 * 86400, "{YYYY}"],
  [28 * 86400, "{MMM} {YYYY}"],
  [86400, "{D} {MMM}"],
  [3600, "{D} {MMM} {HH}:{mm}"],
  [60, "{HH}:{mm}"],
  [0, "{HH}:{mm}:{ss}"],
].map((tick) => [...tick, ...Array(6).fill(null), 1]);

export const seconds = (time) => (isDate(time) ? Date.parse(time) / 1000 : Number(time));

/** A canvas cannot read the page's variables. */
function resolved(colour) {
  const probe = document.querySelector("#commit");
  probe.style.outlineColor = colour;
  return getComputedStyle(probe).outlineColor;
}

/** Returns a function that draws `lines`, each {label, colour, values, dash}, over `times`. */
export function lineChart(parent, { ifEmpty, format = compact, fromZero = true, height = HEIGHT }) {
  let plot, drawnAs;
  new ResizeObserver(() => {
    if (parent.isConnected) plot?.setSize({ width: parent.clientWidth, height });
    else plot?.destroy();
  }).observe(parent);
  const repaint = () => (parent.isConnected ? plot?.redraw(true, true) : removeEventListener("themechange", repaint));
  addEventListener("themechange", repaint);

  return (times, lines, { dated = true, utc = true } = {}) => {
    const layout = JSON.stringify([lines.map((line) => line.label), dated, times.length > 1]);
    const data = [times, ...lines.map((line) => line.values)];
    if (layout === drawnAs) return plot?.setData(data);
    plot?.destroy();
    [plot, drawnAs] = [undefined, layout];
    if (times.length < 2 || !lines.length) return parent.replaceChildren(empty(ifEmpty));

    const rule = { stroke: () => resolved("var(--rule)"), width: 1 };
    const axis = { stroke: () => resolved("var(--soft)"), grid: rule, ticks: { show: false }, font: "11px system-ui" };
    const series = lines.map(({ label, colour, dash }) => ({
      label,
      dash,
      width: 2,
      stroke: () => resolved(colour),
      points: { show: false },
      value: (_, value, at) => format(value ?? plot?.data[at].at(-1) ?? data[at].at(-1)),
    }));
    const options = {
      width: parent.clientWidth,
      height,
      legend: {
        markers: {
          dash: (_, at) => (lines[at - 1].dash ? (lines[at - 1].dash[0] > 2 ? "dashed" : "dotted") : "solid"),
        },
      },
      cursor: { drag: { x: false }, y: false },
      scales: { x: { time: dated }, y: fromZero ? { range: (_, __, top) => [0, 1.1 * Math.max(top, 1)] } : {} },
      axes: [
        { ...axis, grid: { show: false }, space: 90, size: 28, ...(dated && { values: TIME_TICKS }) },
        { ...axis, size: 48, values: (_, ticks) => ticks.map(format) },
      ],
      series: [
        { label: dated && utc ? "Time (UTC)" : "Time", ...(dated && { value: "{YYYY}-{MM}-{DD} {HH}:{mm}:{ss}" }) },
        ...series,
      ],
      ...(utc && { tzDate: (time) => uPlot.tzDate(new Date(time * 1000), "Etc/UTC") }),
    };
    parent.replaceChildren();
    plot = new uPlot(options, data, parent);
  };
}
