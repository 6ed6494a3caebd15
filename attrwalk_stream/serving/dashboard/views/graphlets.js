// The 15 orbits as pictures, in ORCA's numbering.

import { compact, count, html, svg } from "../dom.js";

const SQUARE = [
  [9, 9],
  [39, 9],
  [39, 39],
  [9, 39],
];
const TRIANGLE = [
  [24, 9],
  [40, 38],
  [8, 38],
];
const STAR = [
  [24, 26],
  [24, 6],
  [41, 39],
  [7, 39],
];
const PAW = [
  [24, 6],
  [24, 22],
  [39, 42],
  [9, 42],
];

// Name, points, edges as pairs of digits, and for each of its orbits the point that stands for the node.
const GRAPHLETS = [
  [
    "Edge",
    [
      [9, 24],
      [39, 24],
    ],
    "01",
    [0],
  ],
  ["2-star", TRIANGLE, "01 02", [2, 0]],
  ["Triangle", TRIANGLE, "01 12 02", [0]],
  ["4-path", SQUARE, "30 01 12", [3, 0]],
  ["3-star", STAR, "01 02 03", [1, 0]],
  ["4-cycle", SQUARE, "01 12 23 30", [0]],
  ["Tailed triangle", PAW, "01 12 23 13", [0, 3, 1]],
  ["Diamond", SQUARE, "01 12 23 30 02", [1, 0]],
  ["4-clique", SQUARE, "01 12 23 30 02 13", [0]],
];

export function graphletProfile(attributes) {
  const orbits = GRAPHLETS.flatMap(([name, points, edges, places]) =>
    places.map((place) => ({ name, points, edges, place })),
  );
  const items = orbits.map(({ name, points, edges, place }, orbit) => {
    const lines = edges
      .split(" ")
      .map(([a, b]) => svg("line", { x1: points[a][0], y1: points[a][1], x2: points[b][0], y2: points[b][1] }));
    const dots = points.map(([cx, cy], at) =>
      svg("circle", { cx, cy, r: at === place ? 5.5 : 3, class: at === place && "own" }),
    );
    const value = attributes[`orbit_${orbit}`];
    return html(
      "li",
      { class: value === 0 && "none", title: value === null ? "Too many to count" : `${name}: ${count(value)}` },
      svg("svg", { viewBox: "0 0 48 48", role: "img", "aria-label": name }, lines, dots),
      html("b", {}, value === null ? "∞" : compact(value)),
      html("small", {}, `orbit ${orbit}`),
    );
  });
  return html("ul", { class: "graphlets" }, items);
}
