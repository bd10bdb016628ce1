// The data, and the pieces that all views are made of. Names only ever become text nodes.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const kernels = data.kernels;
// Long lists and listings are shown this many items at a time.
const PAGE = 1000;

const timings = new Map((data.profile?.kernels ?? []).map((row) => [row.kernel, row]));
kernels.forEach((kernel, id) => {
  const kind = kernel.name.split(".")[0];
  Object.assign(kernel, { id, kind, timing: timings.get(kernel.name), ins: [], outs: [], lines: [] });
});
for (const edge of data.edges) {
  kernels[edge.from].outs.push(edge);
  kernels[edge.to].ins.push(edge);
}
for (const line of data.lines) for (const id of line.kernels) kernels[id].lines.push(line);

function filled(element, properties, children) {
  for (const [key, value] of Object.entries(properties)) {
    if (key.startsWith("on")) element[key] = value;
    else element.setAttribute(key, value);
  }
  for (const child of children.flat(3)) if (child) element.append(child);
  return element;
}

const h = (tag, properties = {}, ...children) => filled(document.createElement(tag), properties, children);
const svg = (tag, properties = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);
const faint = (text) => h("span", { class: "faint" }, text);

const round = (x) => (x >= 100 ? x.toFixed(0) : x.toFixed(1));
const percent = (x) => `${round(100 * x)}%`;
const duration = (us) => (us >= 1000 ? `${(us / 1000).toFixed(2)} ms` : `${round(us)} µs`);
const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const place = (line) => (line.line ? `${line.file}:${line.line}` : line.file);

function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), 3);
  return power ? `${round(bytes / 1024 ** power)} ${" KMG"[power]}B` : `${Math.round(bytes)} B`;
}

function chip(kernel) {
  const onclick = () => show("Graph", kernel);
  return h("button", { class: `chip kind-${kernel.kind}`, title: kernel.op, onclick }, kernel.name);
}

// Fills `parent` with the first of `items`, and a button for more.
function paged(parent, items, render, count = PAGE, start = 0) {
  filled(parent, {}, items.slice(start, start + count).map(render));
  if (start + count < items.length) {
    const onclick = (event) => {
      event.target.remove();
      paged(parent, items, render, Math.max(count, PAGE), start + count);
    };
    parent.append(h("button", { class: "more", onclick }, `${items.length - start - count} more…`));
  }
  return parent;
}

const TOKENS = /(#.*)|\b((?:b?f|[iuc])\d+(?:x\d+)?|bool|ptr)\b|\b(fused|tiled|yield|while|if|else|loop|when|procedure|function|return)\b/;
const LINE_CLASSES = { "+": "added", "-": "removed", "@": "hunk" };

function code(text) {
  const token = (part, at) => (at % 4 && part ? h("span", { class: ["", "comment", "type", "word"][at % 4] }, part) : part);
  const line = (x) => h("div", { class: LINE_CLASSES[x[0]] ?? "" }, x.split(TOKENS).map(token));
  return paged(h("pre"), text.split("\n"), line);
}

function sourceOf(kernel, count) {
  const line = (x) => [h("p", { class: "faint" }, place(x)), x.text && h("pre", {}, x.text.trim())];
  return paged(h("div"), kernel.lines, line, count);
}

// Each view builds itself in its section when it is first shown, and may return what selects a kernel.
const views = new Map();

function addView(name, build) {
  const tab = h("button", { onclick: () => show(name) }, name);
  const section = h("section", { id: name.toLowerCase() });
  document.getElementById("tabs").append(tab);
  document.getElementById("views").append(section);
  views.set(name, { tab, section, build });
}

function show(name, kernel) {
  for (const [other, { tab, section }] of views) {
    tab.classList.toggle("on", other === name);
    section.hidden = other !== name;
  }
  const view = views.get(name);
  if (!("select" in view)) view.select = view.build(view.section);
  if (kernel) view.select(kernel);
}
