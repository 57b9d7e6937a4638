// Building blocks. Text only ever enters the page as text nodes.

export const byId = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const badge = (state) => html("span", { class: `state ${state}` }, state);

export function fillTable(table, headings, rows) {
  const line = (tag, cells) => html("tr", {}, ...cells.map((cell) => html(tag, {}, cell)));
  table.replaceChildren(line("th", headings), ...rows.map((cells) => line("td", cells)));
}

export const rounded = (number, digits = 4) => Number(number.toPrecision(digits));

function scaled(value, units, digits) {
  const [unit, scale] = units.find(([, scale]) => value >= scale) ?? units.at(-1);
  return `${rounded(value / scale, digits)} ${unit}`;
}

export const duration = (us, digits) => scaled(us, [["s", 1e6], ["ms", 1e3], ["µs", 1]], digits);
export const size = (bytes) => scaled(bytes, [["GB", 1e9], ["MB", 1e6], ["kB", 1e3], ["B", 1]]);
