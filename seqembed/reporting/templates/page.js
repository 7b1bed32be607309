"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const GREY = "#c9cfd6";
const NAMED_COLOURS = 10;
const SCALE = ["#cfdbe6", "#f2c14e", "#e8602a", "#7a1230"];
const FONT = { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#1f2933" };
const CONFIG = { responsive: true, displaylogo: false, modeBarButtons: [["zoom2d", "pan2d", "resetScale2d"]] };
const plane = () => ({
  xaxis: { visible: false }, yaxis: { visible: false }, margin: { l: 8, r: 8, t: 8, b: 8 },
  hovermode: "closest", showlegend: false, font: FONT,
});
const colour = (at) => data.colours[at % data.colours.length];

// Users' text enters the page through textContent, or through this, since Plotly reads some HTML in its labels.
const literal = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

function add(parent, tag, text = "", className = "") {
  const element = parent.appendChild(document.createElement(tag));
  return Object.assign(element, { textContent: text, className });
}

function showSequence(at) {
  const { ids, lengths, events, items, colourings } = data.map;
  const panel = byId("hovered");
  panel.replaceChildren();
  add(panel, "h3", ids[at]);
  const chips = add(panel, "div", "", "events");
  for (const code of events[at]) add(chips, "span", items[code]);
  if (lengths[at] > events[at].length) add(chips, "i", `and ${(lengths[at] - events[at].length).toLocaleString("en")} more`);
  if (!lengths[at]) add(chips, "i", "no events");
  const facts = add(panel, "dl");
  for (const { name, names, codes, numbers, segments } of colourings) {
    add(facts, "dt", name);
    add(facts, "dd", numbers ? numbers[at] ?? "not scored" : segments ? codes[at] : names[codes[at]]);
  }
}

function recolour() {
  const { names, codes, shades, ticks, segments } = data.map.colourings[byId("colouring").selectedIndex];
  const legend = byId("legend");
  const order = data.map.x.map((_, at) => at);
  const marker = { size: Math.max(4.5, Math.min(10, 260 / Math.sqrt(order.length))), opacity: 0.8 };
  legend.replaceChildren();
  if (shades) {
    order.sort((a, b) => (shades[a] ?? -1) - (shades[b] ?? -1));  // high values are drawn on top
    const colorscale = SCALE.map((tone, at) => [at / (SCALE.length - 1), tone]);
    Object.assign(marker, { color: order.map((at) => shades[at] ?? "#eee"), colorscale, cmin: 0, cmax: 1 });
    const bar = add(legend, "div", "", "scale");
    bar.style.backgroundImage = `linear-gradient(to right, ${SCALE})`;
    for (const tick of ticks) add(bar, "span", tick);
  } else {
    const named = segments ? names.length : NAMED_COLOURS;
    order.sort((a, b) => (codes[a] < named) - (codes[b] < named));
    marker.color = order.map((at) => (codes[at] < named ? colour(codes[at]) : GREY));
    const entries = names.slice(0, named).map((name, at) => [name, colour(at)]);
    if (names.length > named) entries.push([`${names.length - named} more`, GREY]);
    for (const [name, tone] of entries) {
      const entry = add(legend, "span");
      add(entry, "i").style.background = tone;
      entry.append(name);
    }
  }
  const [x, y] = [data.map.x, data.map.y].map((axis) => order.map((at) => axis[at]));
  const dots = { x, y, customdata: order, marker, mode: "markers", hoverinfo: "none" };
  return Plotly.react("map", [dots], { ...plane(), uirevision: "kept" }, CONFIG);
}

function drawMap() {
  for (const { name } of data.map.colourings) add(byId("colouring"), "option", name);
  byId("colouring").addEventListener("change", recolour);
  add(byId("hovered"), "p", "Point at a dot to see its sequence.", "hint");
  recolour();
  for (const event of ["plotly_hover", "plotly_click"]) byId("map").on(event, ({ points }) => showSequence(points[0].customdata));
  for (const button of document.querySelectorAll("button[data-row]")) {
    button.addEventListener("click", () => {
      const at = data.map.rows.indexOf(Number(button.dataset.row));
      showSequence(at);
      const arrow = { x: data.map.x[at], y: data.map.y[at], text: literal(data.map.ids[at]), arrowhead: 2, bgcolor: "#fff" };
      Plotly.relayout("map", { annotations: [arrow], "xaxis.autorange": true, "yaxis.autorange": true });
      byId("map").scrollIntoView({ block: "center" });
    });
  }
}

function drawItems() {
  const { x, y, names, counts, segments } = data.items;
  const plot = byId("items");
  const marker = { color: segments.map(colour), size: counts.map((count) => 6 + 18 * Math.sqrt(count / counts[0])), opacity: 0.75 };
  const hovertext = names.map((name, at) => `${literal(name)}: ${counts[at].toLocaleString("en")}`);
  const dots = { x, y, marker, text: names.map(() => " "), hovertext, hoverinfo: "text", mode: "markers+text", textposition: "top center" };

  function label() {  // the commonest first, wherever there is room at this zoom
    const [[left, right], [bottom, top]] = [plot.layout.xaxis.range, plot.layout.yaxis.range];
    const taken = [];
    const text = names.map((name, at) => {
      const box = [(x[at] - left) / (right - left) * plot.clientWidth, (y[at] - bottom) / (top - bottom) * plot.clientHeight + marker.size[at] / 2, 3.6 * name.length + 6];
      if (taken.some(([u, v, half]) => Math.abs(u - box[0]) < half + box[2] && Math.abs(v - box[1]) < 17)) return " ";
      taken.push(box);
      return literal(name);
    });
    Plotly.restyle(plot, { text: [text] });
  }
  Plotly.newPlot(plot, [dots], { ...plane(), margin: { l: 50, r: 50, t: 16, b: 8 } }, CONFIG).then(label);
  plot.on("plotly_relayout", label);
}

function drawCharts(id) {
  const plots = data[id].map(() => add(byId(id), "div"));
  data[id].forEach((chart, at) => {
    const mode = chart.markers ? "lines+markers" : "lines";
    const lines = chart.lines.map((line) => ({ ...line, name: literal(line.name), mode, marker: { size: 5 }, cliponaxis: false }));
    const axis = (text) => ({ title: { text }, gridcolor: "#eef1f4", zeroline: false, ...(chart.unit && { range: [-0.02, 1.02] }) });
    Plotly.newPlot(plots[at], lines, {
      title: { text: chart.title, font: { size: 14 } }, xaxis: axis(chart.x), yaxis: axis(chart.y), font: FONT,
      colorway: data.colours, margin: { l: 52, r: 10, t: 36, b: 44 }, showlegend: Boolean(chart.unit) || lines.length > 1,
      legend: { x: 1, xanchor: "right", y: chart.unit ? 0.02 : 1, bgcolor: "rgba(255,255,255,0.7)" },
      shapes: chart.diagonal ? [{ type: "line", x0: 0, y0: 0, x1: 1, y1: 1, line: { color: GREY, dash: "dot" } }] : [],
    }, { responsive: true, displayModeBar: false });
  });
}

drawMap();
if (data.items) drawItems();
for (const id of ["quality", "training"]) if (data[id]) drawCharts(id);
