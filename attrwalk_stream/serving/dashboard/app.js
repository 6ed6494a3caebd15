// Shows the page that the address names, and keeps it current. A page is a function that lays itself out
// and returns another, which is given the status to fill it.

import { get, Refusal } from "./api.js";
import { count, route, when } from "./dom.js";
import anomalies from "./views/anomalies.js";
import node from "./views/node.js";
import reports from "./views/reports.js";
import roles from "./views/roles.js";
import stream from "./views/stream.js";

const PAGES = new Map(Object.entries({ stream, roles, node, anomalies, reports }));
const ALWAYS_MOVING = [stream, reports];
const [main, trouble, state, pause, search] = ["main", "#trouble", "#state", "#pause", "#search"].map((selector) =>
  document.querySelector(selector),
);
let visit;

function setText(element, text) {
  if (element.textContent !== text) element.textContent = text; // or a screen reader would say it again
}

function showState(name, problem = "") {
  state.dataset.state = name;
  setText(state, name[0].toUpperCase() + name.slice(1));
  setText(trouble, problem);
  trouble.hidden = !problem;
}

function problemOf({ state, writer_gone_since: since }) {
  if (state === "stalled") return "The source gives no records, results cannot be sent, or the run has stopped answering.";
  if (!since) return "";
  return `The writer has been gone since ${when(since).textContent} UTC: it was killed, or it failed. Nothing is ingested until a run starts again.`;
}

async function refresh(own) {
  const isResting = own.drawn && (document.hidden || pause.ariaPressed === "true");
  try {
    const status = isResting ? null : await get("status");
    if (status) {
      const commit = `${status.commit}.${status.revision}`;
      setText(document.querySelector("#commit"), `As of event ${count(status.commit)}`);
      // What takes the whole graph may trail the commit by a moment, so a page is filled again after the last.
      own.unchanged = commit === own.drawn ? own.unchanged + 1 : 0;
      if (own.unchanged < 3 || ALWAYS_MOVING.includes(own.page)) await own.fill(status);
      own.drawn = commit;
      if (own === visit) showState(status.state, problemOf(status));
    }
  } catch (error) {
    if (error instanceof Refusal) showState("error", `The server says: ${error.message}`);
    else if (error.message.match(/fetch|load/i)) showState("unreachable", "The server does not answer. Trying again…");
    else throw error;
  }
  setTimeout(() => own === visit && refresh(own), own.page === stream ? 1000 : 2000);
}

function open() {
  const [, name, query] = location.hash.match(/^#\/(\w+)\??(.*)/) ?? [];
  const page = PAGES.get(name) ?? stream;
  const isSamePage = visit?.page === page;
  const control = main.contains(document.activeElement) && document.activeElement.id;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = PAGES.get(link.hash.slice(2)) === page ? "page" : null;
  }
  main.replaceChildren();
  const fill = page(main, Object.fromEntries(new URLSearchParams(query)));
  if (visit) ((isSamePage && control && document.getElementById(control)) || main).focus({ preventScroll: true });
  scrollTo(0, 0);
  visit = { page, fill };
  refresh(visit);
}

function setTheme(theme) {
  document.documentElement.dataset.theme = localStorage.theme = theme;
}

if (localStorage.theme) setTheme(localStorage.theme);
document.querySelector("#theme").onclick = () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  setTheme((localStorage.theme ?? system) === "dark" ? "light" : "dark");
  dispatchEvent(new Event("themechange"));
};
pause.onclick = () => (pause.ariaPressed = String(pause.ariaPressed !== "true"));
search.onsubmit = (event) => {
  event.preventDefault();
  location.hash = route("node", { node: search.elements.text.value });
};
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, select")) return;
  event.preventDefault();
  search.elements.text.select();
});
addEventListener("hashchange", open);
open();
