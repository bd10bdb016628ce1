// The views beside the graph.
"use strict";

// A list on the left, and the chosen item's columns on the right. Returns what chooses an item.
function browser(section, items, caption, columns) {
  const buttons = new Map();
  const shown = h("div", { class: "columns" });
  function choose(item) {
    for (const [other, button] of buttons) button.classList.toggle("on", other === item);
    buttons.get(item)?.scrollIntoView({ block: "nearest" });
    shown.replaceChildren(...columns(item).map((column) => h("div", { class: "column" }, column)));
  }
  const button = (item) => buttons.set(item, h("button", { onclick: () => choose(item) }, caption(item))).get(item);
  section.append(paged(h("div", { class: "list" }), items, button), shown);
  if (items.length) choose(items[0]);
  return choose;
}

// Headings that begin with a space are those of numbers.
function table(headings, items, cells) {
  const cell = (tag) => (content, at) => h(tag, { class: headings[at][0] === " " ? "number" : "" }, content);
  const body = paged(h("tbody"), items, (item) => h("tr", {}, cells(item).map(cell("td"))));
  return h("table", {}, h("thead", {}, h("tr", {}, headings.map(cell("th")))), body);
}

addView("Source", (section) => {
  const became = (line) =>
    line.kernels.length
      ? paged(h("div"), line.kernels, (id) => [chip(kernels[id]), " "], 12)
      : faint(`nothing: the pass ${line.removed} removed it`);
  const rows = table(["Line", "Source", "Became"], data.lines, (line) => [
    h("span", { class: "faint clip" }, place(line)), h("span", { class: "mono" }, line.text.trim()), became(line),
  ]);
  section.append(h("div", { class: "sheet" }, h("h2", {}, "What became of each line"), rows));
});

addView("Kernels", (section) => {
  const caption = (kernel) => [h("span", { class: `chip kind-${kernel.kind}` }, kernel.name), h("span", { class: "clip" }, kernel.op)];
  const listing = (kernel, form) => code(kernel.procedures.map((name) => data.procedures[name][form]).join("\n"));
  return browser(section, kernels, caption, (kernel) => [
    [h("h3", {}, "Source"), sourceOf(kernel), h("h3", {}, "Tensor IR"), code(data.optimized.slice(...kernel.ir).join("\n"))],
    [h("h3", {}, "Loops"), listing(kernel, "loops")],
    [h("h3", {}, "Assembly"), listing(kernel, "asm")],
  ]);
});

addView("Passes", (section) => {
  const stage = (name, text) => ({ name, text, note: "stage" });
  const passes = data.passes.map(({ name, seconds, nodes, changes }) => ({
    name, text: changes, title: `${name} · ${duration(seconds * 1e6)}`, note: changes ? counted(nodes, "op") : "no change",
  }));
  const items = [
    ...Object.entries(data.stages).filter(([, text]) => text).map((entry) => stage(...entry)),
    ...passes,
    stage("optimized", data.optimized.join("\n")),
  ];
  const caption = (item) => [h("span", { class: item.text ? "clip" : "clip faint" }, item.name), faint(item.note)];
  browser(section, items, caption, (item) => [[h("h3", {}, item.title ?? item.name), code(item.text || "It changed nothing.")]]);
});

addView("Memory", (section) => {
  const { bytes, blocks, growing } = data.arena;
  const [width, height, margin] = [1200, 560, 64];
  const steps = blocks.reduce((most, block) => Math.max(most, block.last + 1), 1);
  const [x, y] = [(step) => margin + (step / steps) * (width - margin), (offset) => height - 30 - (offset / bytes) * (height - 44)];
  const rectangle = (block) => {
    const kernel = kernels[block.kernel];
    const box = { x: x(block.first), y: y(block.offset + block.size), width: x(block.last + 1) - x(block.first), height: y(0) - y(block.size) };
    const text = `${kernel?.op ?? "control flow"} ${block.type}`;
    return [
      svg("rect", { ...box, class: `block kind-${kernel?.kind}`, onclick: () => kernel && show("Graph", kernel) },
        svg("title", {}, `${text}, ${size(block.size)}`)),
      box.height > 18 && box.width > 70 && svg("text", { x: box.x + 5, y: box.y + 14 }, fitted(text, box.width - 8)),
    ];
  };
  const grid = [0, 0.25, 0.5, 0.75, 1].map((part) => [
    svg("line", { class: "axis", x1: margin, x2: width, y1: y(part * bytes), y2: y(part * bytes) }),
    label(size(part * bytes), margin - 8, y(part * bytes) + 4, "small end"),
  ]);
  const total = blocks.reduce((sum, block) => sum + block.size, 0);
  section.append(h("div", { class: "sheet" },
    h("h2", {}, `The arena takes ${size(bytes)}`),
    h("p", { class: "faint" },
      `Its ${counted(blocks.length, "buffer")} would take ${size(total)} side by side. Inputs, outputs and variables lie outside it`,
      growing ? `, as do ${counted(growing, "buffer")} whose sizes are known only at run time.` : "."),
    bytes && svg("svg", { viewBox: `0 0 ${width} ${height}` }, grid, blocks.map(rectangle), label("the program's steps →", width, height - 10, "small end"))));
});

addView("Profile", (section) => {
  const { profile } = data;
  if (!profile) {
    section.append(h("div", { class: "sheet faint" }, "The program was not run, so there is no profile."));
    return;
  }
  const named = new Map(kernels.map((kernel) => [kernel.name, kernel]));
  const bar = (part, kernel) => h("span", { class: `bar kind-${kernel.kind}` }, h("span", { style: `width: ${100 * Math.min(part, 1)}%` }));
  const cells = (row) => {
    const kernel = named.get(row.kernel);
    return [
      chip(kernel), [row.op, row.ops.length > 1 && faint(` +${row.ops.length - 1}`)], faint(row.line),
      duration(row.microseconds), [bar(row.share / profile.kernels[0].share, kernel), percent(row.share)],
      `${+row.calls.toFixed(1)}`, round(row.gflops), round(row.gbytes),
      row.bound && [bar(row.of_limit, kernel), percent(row.of_limit), faint(` ${row.bound}`)],
    ];
  };
  const { gflops, gbytes } = profile.limits;
  const rates = Object.entries(gbytes).map(([bytes, rate]) => `${round(rate)} GB/s over ${size(+bytes)}`);
  section.append(h("div", { class: "sheet" },
    h("h2", {}, `Kernels take ${duration(profile.microseconds)} a run`),
    h("p", { class: "faint" }, `The mean of ${counted(profile.runs, "run")}. Measured limits: ${round(gflops)} GFLOP/s; ${rates.join(", ")}.`),
    table(["Kernel", "Op", "Line", " Time", "Share", " Calls", " GFLOP/s", " GB/s", "Of the limit"], profile.kernels, cells)));
});

filled(document.getElementById("facts"), {}, [
  h("span", {}, h("b", {}, counted(data.nodes, "op")), " → ", h("b", {}, counted(kernels.length, "kernel"))),
  data.profile && h("span", {}, h("b", {}, duration(data.profile.microseconds)), " a run"),
  h("span", {}, h("b", {}, size(data.arena.bytes)), " arena"),
  h("span", {}, data.target),
]);
show("Graph");
