// A circuit in words and as a picture.

import { svg } from "./dom.js";

const MOST_DRAWN = 64;
const MOST_LISTED = 6;

export const circuitColour = (index) => `hsl(${(218 + index * 137.508) % 360} 70% ${index % 2 ? 72 : 66}%)`;

function pairsOf(circuit, nodes) {
  const { peers, shift, stride = 1, radix = nodes } = circuit;
  const peerOf = (node) => {
    if (peers) return peers[node] ?? node;
    const digit = Math.floor(node / stride) % radix;
    return node + (((((digit + shift) % radix) + radix) % radix) - digit) * stride;
  };
  return Array.from({ length: nodes }, (_, node) => [node, peerOf(node)]).filter(([a, b]) => a !== b);
}

export function describeCircuit(circuit, nodes) {
  const pairs = pairsOf(circuit, nodes);
  const listed = pairs.slice(0, MOST_LISTED).map(([from, to]) => `${from}→${to}`);
  const more = pairs.length > MOST_LISTED ? `, and ${pairs.length - MOST_LISTED} more` : "";
  return listed.join(", ") + more;
}

/** Nodes on a circle and an arrow for each pair; of a large circuit, an even sample. */
export function drawCircuit(circuit, nodes, colour) {
  const at = (node, radius = 46) => {
    const angle = (2 * Math.PI * node) / nodes;
    return [radius * Math.sin(angle), -radius * Math.cos(angle)];
  };
  const pairs = pairsOf(circuit, nodes);
  const every = pairs.length > MOST_DRAWN ? Math.ceil(pairs.length / MOST_DRAWN) | 1 : 1;
  const marks = pairs
    .filter((_, index) => index % every === 0)
    .flatMap(([from, to]) => {
      const [start, end] = [at(from), at(to)];
      const bend = start.map((value, axis) => (value + end[axis]) * 0.3);
      return [
        svg("path", { d: `M${start}Q${bend} ${end}`, fill: "none", stroke: colour, "stroke-width": 1.3 }),
        svg("circle", { cx: end[0], cy: end[1], r: nodes > 32 ? 1.2 : 2.5, fill: "#1b2330" }),
      ];
    });
  const ring = svg("circle", { r: 46, fill: "none", stroke: "#dde2ea" });
  return svg("svg", { viewBox: "-50 -50 100 100" }, ring, ...marks);
}
