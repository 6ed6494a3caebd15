// Builds elements. Children that are not elements become text, so no id can ever be markup.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.entries(value).forEach((entry) => element.style.setProperty(...entry));
    else if (value !== undefined && value !== false) element.setAttribute(name, value);
  }
  element.append(
    ...children.flat(Infinity).filter((child) => child !== null && child !== false && child !== undefined),
  );
  return element;
}

export const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const shown = new WeakMap();

/** Redraws only when `data` has changed, and keeps the keyboard's and the scroll bar's place. */
export function show(parent, data, build) {
  const key = JSON.stringify(data);
  if (shown.get(parent) === key) return;
  shown.set(parent, key);
  const links = () => [...parent.querySelectorAll("a, [tabindex]")];
  const focused = links().indexOf(document.activeElement);
  const href = document.activeElement.getAttribute("href");
  const { scrollTop = 0, scrollLeft = 0 } = parent.querySelector(".scroll") ?? {};
  parent.replaceChildren(...[build(data)].flat());
  parent.querySelector(".scroll")?.scrollTo(scrollLeft, scrollTop);
  if (focused < 0) return;
  const same = [links()[focused], ...links()].find((link) => link?.getAttribute("href") === href);
  (same ?? links()[focused])?.focus({ preventScroll: true });
}

export function queryOf(parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value !== null && value !== undefined && value !== "");
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

export const route = (page, parameters = {}) => `#/${page}${queryOf(parameters)}`;
export const count = (value) => Math.round(value).toLocaleString("en");
export const compact = (value) => value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
export const isDate = (time) => /^\d{4}-/.test(time);
export const when = (time) =>
  time === null ? "" : html("time", {}, isDate(time) ? time.slice(0, 19).replace("T", " ") : time);

/** The golden angle keeps any few roles apart. */
export const roleColour = (role) => `oklch(${role % 2 ? 0.72 : 0.6} 0.14 ${(250 + role * 137.508) % 360})`;

export const roleLink = (role) =>
  html("a", { class: "role", href: route("roles", { role }), style: { "--role": roleColour(role) } }, `Role ${role}`);
export const nodeLink = ({ node, kind }) =>
  html("a", { class: "id", href: route("node", { node, kind }), title: node }, node, kind ? ` (${kind})` : "");
export const chips = (items) => html("div", { class: "chips" }, items);
export const empty = (...message) => html("p", { class: "empty" }, message);
export const bar = (share) => html("div", { class: "bar" }, html("div", { style: { width: `${100 * share}%` } }));
export const tiles = (figures) =>
  Object.entries(figures).map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value)));

/** Adds a titled card to the page, and returns the place for its content. */
export function card(page, title, note, width = "half") {
  const body = html("div", {}, empty("Loading…"));
  page.append(
    html("section", { class: `card ${width}` }, html("h2", {}, title), html("p", { class: "note" }, note), body),
  );
  return body;
}

/** Adds the page's heading, and returns the line below it. */
export function heading(page, title, note = "") {
  document.title = `${title} · attrwalk`;
  const line = html("p", { class: "note" }, note);
  page.append(html("div", {}, html("h1", {}, title), line));
  return line;
}

/** Each column is [heading, cell of a row, class]. */
export function table(rows, columns, ...ifEmpty) {
  if (!rows.length) return empty(ifEmpty);
  const head = html(
    "tr",
    {},
    columns.map(([name, , kind]) => html("th", { class: kind, scope: "col" }, name)),
  );
  const body = rows.map((row) =>
    html(
      "tr",
      {},
      columns.map(([, cell, kind]) => html("td", { class: kind }, cell(row))),
    ),
  );
  return html("div", { class: "scroll" }, html("table", {}, html("thead", {}, head), html("tbody", {}, body)));
}

/** A choice that lives in the address, so that the link can be shared. */
export function choice(label, page, parameters, name, options) {
  const entries = Object.entries(options).map(([value, text]) =>
    html("option", { value, selected: value === (parameters[name] ?? "") }, text),
  );
  const select = html("select", { id: name }, entries);
  select.onchange = () => (location.hash = route(page, { ...parameters, [name]: select.value }));
  return html("label", {}, `${label} `, select);
}
