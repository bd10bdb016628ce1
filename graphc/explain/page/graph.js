// The kernels as a graph. Each open scope is laid out by itself, so no layout is ever large.
"use strict";

// A scope with more children than this is cut into parts.
const MAX_CHILDREN = 36;
// Scopes start open until about this many boxes show, unless they take hardly any of the time.
const FIRST_BOXES = 24, MINOR_SHARE = 0.01;
// A scalar that this many kernels read, such as a learning rate, is drawn only for a selection.
const WIDELY_READ = 4;
const CARD = { width: 176, head: 22, row: 15, rows: 4 };
// The ratios of width to height that a scope tries for the scopes inside it.
const ASPECTS = [0.3, 0.8, 1.6, 4];
const PAD = 12, HEAD = 28;

function scopeTree() {
  const root = { name: "", children: [], named: new Map() };
  for (const kernel of kernels) {
    let scope = root;
    for (const name of kernel.scope) {
      if (!scope.named.has(name)) {
        scope.named.set(name, { name, children: [], named: new Map() });
        scope.children.push(scope.named.get(name));
      }
      scope = scope.named.get(name);
    }
    scope.children.push(kernel);
  }
  tidy(root);
  link(root, []);
  return root;
}

const isControl = (scope) => /\((loop|branch)( \d+)?\)$/.test(scope.name);

// Drops scopes that hold one thing, and cuts up those that hold too many.
function tidy(scope) {
  if (!scope.children) return scope;
  scope.children = scope.children.map(tidy);
  while (scope.children.length > MAX_CHILDREN) {
    const all = scope.children;
    const step = Math.min(Math.max(Math.ceil(all.length / 12), 12), 24);
    scope.children = Array.from({ length: Math.ceil(all.length / step) }, (_, at) => ({
      children: all.slice(at * step, (at + 1) * step),
    }));
  }
  const [only, other] = scope.children;
  if (other || !scope.name || isControl(scope)) return scope;
  if (only.children) only.name = `${scope.name}/${only.name}`;
  return only;
}

// Gives each item its `path` from the root, and each scope its totals.
function link(item, path) {
  item.path = [...path, item];
  item.children?.forEach((child) => link(child, item.path));
  item.members = item.children ? item.children.flatMap((child) => child.members) : [item];
  item.share = item.members.reduce((sum, x) => sum + (x.timing?.share ?? 0), 0);
  item.name ??= `kernels ${item.members[0].id}–${item.members.at(-1).id}`;
  item.wires = new Map();
}

// An edge is drawn in the innermost scope that holds both its ends, between that scope's children.
function liftEdges() {
  for (const edge of data.edges) {
    const [from, to] = [kernels[edge.from].path, kernels[edge.to].path];
    const depth = from.findIndex((item, at) => item !== to[at]);
    if (depth < 0 || (edge.scalar && kernels[edge.from].outs.length >= WIDELY_READ)) continue;
    const { children, wires } = from[depth - 1];
    const ends = [from[depth], to[depth]].map((item) => children.indexOf(item));
    if (!wires.has(`${ends}`)) wires.set(`${ends}`, { ends, edges: [] });
    wires.get(`${ends}`).edges.push(edge);
  }
}

function openFirst(root) {
  let boxes = 1;
  for (const queue = [root]; queue.length; ) {
    const scope = queue.shift();
    const isMinor = data.profile && scope.share < MINOR_SHARE;
    if (scope !== root && (isMinor || boxes + scope.children.length > FIRST_BOXES)) continue;
    scope.open = true;
    boxes += scope.children.length - 1;
    queue.push(...scope.children.filter((child) => child.children));
    queue.sort((a, b) => b.share - a.share);
  }
}

// Where a wire meets a box: on the side that faces its next bend.
function port(box, bend, rankdir) {
  const within = (offset, reach) => Math.max(-reach, Math.min(offset, reach));
  const [insetX, insetY] = rankdir === "TB" ? [24, 0] : [0, 16];
  return {
    x: box.x + within(bend.x - box.x, box.width / 2 - insetX),
    y: box.y + within(bend.y - box.y, box.height / 2 - insetY),
  };
}

function arrange(scope, sizes, rankdir) {
  const graph = new dagre.graphlib.Graph().setGraph({ rankdir, nodesep: 14, ranksep: 30, edgesep: 8 });
  sizes.forEach(({ width, height }, at) => graph.setNode(`${at}`, { width, height }));
  const wires = [...scope.wires.values()];
  const isBack = (wire) => wire.edges.every((edge) => edge.to < edge.from);
  const pairs = wires.map((wire) => (isBack(wire) ? [...wire.ends].reverse() : wire.ends).map(String));
  for (const [from, to] of pairs) graph.setEdge(from, to, {});
  dagre.layout(graph);
  const centres = scope.children.map((_, at) => graph.node(`${at}`));
  const routes = wires.map((wire, at) => {
    const bends = graph.edge(...pairs[at]).points.slice(1, -1);
    const [from, to] = pairs[at].map((end) => graph.node(end));
    const points = [port(from, bends[0], rankdir), ...bends, port(to, bends.at(-1), rankdir)];
    return { ...wire, isBack: isBack(wire), points: isBack(wire) ? points.reverse() : points };
  });
  const boxes = [...centres, ...routes.flatMap((route) => route.points)];
  const extent = (axis, length) => Math.max(0, ...boxes.map((box) => box[axis] + (box[length] ?? 0) / 2));
  return { sizes, centres, routes, width: extent("x", "width") + 2 * PAD, height: extent("y", "height") + HEAD + PAD };
}

function closedSize(item) {
  const rows = item.children ? 1.2 : Math.min(Math.max(item.ops.length, 1), CARD.rows) + 1;
  return { width: CARD.width, height: CARD.head + CARD.row * rows + 9 };
}

// An item's size, and for an open scope the layout that best fills a frame of this `aspect`.
function measure(item, aspect) {
  if (!item.open) return closedSize(item);
  const tried = item.children.some((child) => child.open) ? ASPECTS : [1];
  item.layouts ??= tried.flatMap((inner) => {
    const sizes = item.children.map((child) => measure(child, inner));
    return ["TB", "LR"].map((rankdir) => arrange(item, sizes, rankdir));
  });
  const span = (layout) => Math.max(layout.width / aspect, layout.height);
  return item.layouts.reduce((best, layout) => (span(layout) < span(best) ? layout : best));
}

function curve(points) {
  const middle = (a, b) => `${(a.x + b.x) / 2},${(a.y + b.y) / 2}`;
  const bends = points.slice(1, -1).map((p, at) => `L${middle(points[at], p)} Q${p.x},${p.y} ${middle(p, points[at + 2])}`);
  return `M${points[0].x},${points[0].y} ${bends.join(" ")} L${points.at(-1).x},${points.at(-1).y}`;
}

// A wire between the facing sides of two boxes, whatever scopes lie between them.
function directWire(a, b) {
  const centre = (box) => [box.left + box.width / 2, box.top + box.height / 2];
  const [from, to] = [centre(a), centre(b)];
  const halves = [a, b].map((box) => [box.width / 2, box.height / 2]);
  const gaps = [0, 1].map((axis) => Math.abs(to[axis] - from[axis]) - halves[0][axis] - halves[1][axis]);
  const axis = +(gaps[1] > gaps[0]);
  const sign = Math.sign(to[axis] - from[axis]);
  const moved = (point, by) => point.with(axis, point[axis] + sign * by);
  const [start, end] = [moved(from, halves[0][axis]), moved(to, -halves[1][axis])];
  const d = `M${start} C${moved(start, gaps[axis] / 2)} ${moved(end, -gaps[axis] / 2)} ${end}`;
  return svg("path", { class: "wire lit", d });
}

const ruler = h("canvas").getContext("2d");
ruler.font = `600 12px ${getComputedStyle(document.body).fontFamily}`;

// Drops outer scopes, then letters, until `name` fits in `width`.
function fitted(name, width) {
  const mark = name.startsWith("gradients/") ? "∇ " : "";
  const fits = (text) => ruler.measureText(mark + text).width <= width;
  let text = name.replace(/^gradients\//, "").slice(-200);
  while (!fits(text) && text.includes("/")) text = text.slice(text.indexOf("/") + 1);
  while (!fits(text) && text.length > 2) text = `${text.slice(0, -2)}…`;
  return mark + text;
}

const label = (text, x, y, kind) => svg("text", { x, y, class: kind }, text);
const heat = ({ share, width, height }) =>
  share > 0.004 && svg("rect", { class: "heat", x: 6, y: height - 5, width: (width - 12) * share, height: 2.5, rx: 1 });

function cardParts(kernel) {
  const { width, height, timing } = kernel;
  const others = kernel.ops.map(([op]) => op).filter((op) => op !== kernel.op);
  const shown = [kernel.op, ...others].slice(0, CARD.rows - (others.length >= CARD.rows));
  const rows = shown.map((op) => fitted(op, width - 16));
  if (shown.length <= others.length) rows.push(`+ ${others.length + 1 - shown.length} more ops`);
  const result = kernel.updates.length ? `updates ${fitted(kernel.updates[0], width - 50)}` : fitted(kernel.types[0] ?? "", width);
  return [
    svg("rect", { class: "body", width, height, rx: 7 }),
    svg("path", { class: "band", d: `M0,${CARD.head} V7 q0,-7 7,-7 H${width - 7} q7,0 7,7 V${CARD.head} z` }),
    label(kernel.name, 9, 15, "kind"),
    timing && label(duration(timing.microseconds), width - 9, 15, "small end"),
    [...rows, result].map((text, at) =>
      label(text, 9, CARD.head + CARD.row * (at + 1), at === rows.length ? "small" : at ? "" : "name")),
    heat(kernel),
  ];
}

function details(kernel) {
  const { timing } = kernel;
  const figure = (value, unit) => h("div", {}, h("b", {}, value), unit);
  const pair = (left, right) => h("div", { class: "pair" }, h("span", { class: "clip", title: left }, left), h("span", { class: "faint mono clip" }, right));
  const boundary = (end) => (edge) =>
    h("div", { class: "boundary" },
      h("div", {}, faint(`${end} `), chip(kernels[edge[end]]), h("span", { class: "mono faint" }, edge.type)),
      h("p", {}, edge.why));
  const part = (title, items, render, count) => items.length > 0 && [h("h3", {}, title), paged(h("div"), items, render, count)];
  return [
    h("h2", {}, kernel.op),
    h("p", {}, chip(kernel), h("span", { class: "mono faint" }, kernel.types.slice(0, 3).map((type) => type.replaceAll(" ", "\u00a0")).join(", "))),
    timing && h("div", { class: "figures" },
      figure(duration(timing.microseconds), `${percent(timing.share)} of a run`),
      figure(round(timing.gflops), "GFLOP/s"), figure(round(timing.gbytes), "GB/s"),
      timing.bound && figure(percent(timing.of_limit), `of ${timing.bound}`)),
    h("p", {}, h("button", { class: "button", onclick: () => show("Kernels", kernel) }, "Loops and assembly")),
    h("h3", {}, "Source"), sourceOf(kernel, 3),
    part("Fused ops", kernel.ops, ([op, primitives]) => pair(op.replace(/^gradients\//, "∇ "), primitives), 6),
    kernel.tiling && h("p", { class: "faint" }, kernel.tiling),
    part("Why its inputs are not fused in", kernel.ins, boundary("from"), 6),
    part("Why its readers are not fused in", kernel.outs, boundary("to"), 6),
    part("Reads", kernel.reads, (x) => h("p", { class: "mono" }, x), 8),
    part("Updates", kernel.updates, (x) => h("p", { class: "mono" }, x), 8),
  ];
}

addView("Graph", (section) => {
  const root = scopeTree();
  const arrow = (id) => svg("marker", { id, viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 8, markerHeight: 8, markerUnits: "userSpaceOnUse", orient: "auto" },
    svg("path", { d: "M0,0.5 L8,4 L0,7.5 z" }));
  const stage = svg("g");
  const picture = svg("svg", {}, svg("defs", {}, arrow("arrow"), arrow("lit-arrow")), stage);
  const panel = h("aside", {}, faint("This program has no kernels: it was all computed while compiling."));
  const camera = { x: 0, y: 0, scale: 1 };
  let selected, dragged = 0;

  function move(x, y, scale = camera.scale) {
    Object.assign(camera, { x, y, scale });
    stage.setAttribute("transform", `translate(${x},${y}) scale(${scale})`);
  }

  function centreOn(box, scale) {
    const middle = (start, length, room) => room / 2 - (start + length / 2) * scale;
    move(middle(box.left, box.width, picture.clientWidth), middle(box.top, box.height, picture.clientHeight), scale);
  }

  const fit = () => centreOn(root, Math.min((picture.clientWidth - 8) / root.width, (picture.clientHeight - 60) / root.height, 1.25));
  const onClick = (action) => () => dragged < 5 && action();

  function setOpen(scope, open) {
    scope.open = open;
    for (const outer of scope.path) outer.layouts = null;
  }

  // The scope's corner stays under the pointer.
  function toggle(scope) {
    const { left, top } = scope;
    setOpen(scope, !scope.open);
    redraw();
    move(camera.x + (left - scope.left) * camera.scale, camera.y + (top - scope.top) * camera.scale);
  }

  function contents(scope) {
    const [left, top] = [scope.left + PAD, scope.top + HEAD];
    const isLit = (ends) => ends.some((at) => scope.children[at] === selected) && ends.every((at) => !scope.children[at].open);
    const wire = ({ ends, points, isBack, edges }) =>
      svg("path", { class: `wire ${isBack ? "back" : ""} ${isLit(ends) ? "lit" : ""}`, d: curve(points) },
        svg("title", {}, edges.slice(0, 5).map((edge) => `${edge.type}: ${edge.why}`).join("\n")));
    const child = (item, at) => {
      const layout = scope.layout.sizes[at];
      const [{ x, y }, { width, height }] = [scope.layout.centres[at], layout];
      const corner = [x - width / 2, y - height / 2];
      Object.assign(item, { layout, width, height, left: left + corner[0], top: top + corner[1] });
      return filled(draw(item), { transform: `translate(${corner})` }, []);
    };
    return svg("g", { transform: `translate(${PAD},${HEAD})` }, scope.layout.routes.map(wire), scope.children.map(child));
  }

  function draw(item) {
    const { width, height, open } = item;
    if (!item.children) {
      const classes = `card kind-${item.kind} ${item === selected ? "on" : ""}`;
      return svg("g", { class: classes, onclick: onClick(() => select(item)) }, svg("title", {}, item.op), cardParts(item));
    }
    const time = item.share ? percent(item.share) : "";
    return svg("g", { class: `scope ${open ? "open" : "closed"} ${isControl(item) ? "control" : ""}` },
      svg("rect", { class: "body", width, height, rx: 10 }),
      svg("g", { class: "head", onclick: onClick(() => toggle(item)) },
        svg("title", {}, item.name),
        svg("rect", { width, height: open ? HEAD : height }),
        label(`${open ? "▾" : "▸"} ${fitted(item.name, width - (open ? 70 : 30))}`, 10, 19, "name"),
        label(time, width - 10, open ? 19 : 37, "small end"),
        !open && [label(counted(item.members.length, "kernel"), 10, 37, "small"), heat(item)]),
      open && contents(item));
  }

  function redraw() {
    const layout = measure(root, picture.clientWidth / picture.clientHeight || 1.5);
    Object.assign(root, { layout, width: layout.width, height: layout.height, left: 0, top: 0 });
    stage.replaceChildren(contents(root));
    if (!selected) return;
    const showing = (id) => kernels[id].path.find((item) => !item.open);
    const own = showing(selected.id);
    const others = (edges, end) => [...new Set(edges.map((edge) => showing(edge[end])))].filter((x) => x.path.at(-2) !== own.path.at(-2));
    stage.prepend(svg("g", {},
      others(selected.ins, "from").map((other) => directWire(other, own)),
      others(selected.outs, "to").map((other) => directWire(own, other))));
  }

  function select(kernel) {
    selected = kernel;
    panel.replaceChildren(h("div", {}, details(kernel)));
    redraw();
  }

  function reveal(kernel) {
    for (const scope of kernel.path.slice(0, -1)) if (!scope.open) setOpen(scope, true);
    select(kernel);
    centreOn(kernel, Math.max(camera.scale, 0.9));
  }

  // Each Enter goes on to the next match.
  function search(event) {
    const wanted = event.target.value.toLowerCase();
    if (event.key !== "Enter" || !wanted) return;
    const names = (kernel) => [kernel.name, ...kernel.ops.map(([op]) => op), ...kernel.lines.map(place)];
    const matches = kernels.filter((kernel) => names(kernel).some((name) => name.toLowerCase().includes(wanted)));
    found.textContent = counted(matches.length, "kernel");
    if (matches.length) reveal(matches[(matches.indexOf(selected) + 1) % matches.length]);
  }

  function collapse() {
    for (const scope of kernels.flatMap((kernel) => kernel.path.slice(1, -1))) setOpen(scope, false);
    redraw();
    fit();
  }

  picture.onpointerdown = () => (dragged = 0);
  picture.onpointermove = (event) => {
    if (!event.buttons) return;
    dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
    move(camera.x + event.movementX, camera.y + event.movementY);
  };
  picture.onwheel = (event) => {
    event.preventDefault();
    const { left, top } = picture.getBoundingClientRect();
    const [x, y] = [event.clientX - left, event.clientY - top];
    const by = Math.min(Math.max(camera.scale * Math.exp(-event.deltaY / 400), 0.02), 4) / camera.scale;
    move(x + (camera.x - x) * by, y + (camera.y - y) * by, camera.scale * by);
  };

  const found = faint("");
  const tools = h("div", { class: "tools" },
    h("input", { class: "button", type: "search", size: 26, placeholder: "Find an op, kernel or file:line", onkeydown: search }),
    h("button", { class: "button", onclick: fit }, "Fit"),
    h("button", { class: "button", onclick: collapse }, "Collapse all"), found);
  const kinds = { dot: "product", rows: "nests sharing tiles", reduce: "reduction", map: "elementwise" };
  const legend = h("div", { class: "legend" },
    Object.entries(kinds).map(([kind, meaning]) => [h("span", { class: `chip kind-${kind}` }, kind), meaning]));
  section.append(h("div", { class: "canvas" }, picture, tools, legend), panel);
  if (kernels.length) {
    liftEdges();
    openFirst(root);
    select(kernels.reduce((a, b) => (b.share > a.share ? b : a)));
    fit();
  }
  return reveal;
});
