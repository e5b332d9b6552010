"""The first screen of a run's report as a small SVG: each box and line of text, where Chromium put it.

python -m benchmarks.report_picture RUN docs/report.svg
"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

import agent

TRACE = """() => {
  const space = "http://www.w3.org/2000/svg", svg = document.createElementNS(space, "svg");
  const add = (tag, attributes) => {
    const shape = svg.appendChild(document.createElementNS(space, tag));
    for (const [name, value] of Object.entries(attributes))
      shape.setAttribute(name, typeof value == "number" ? +value.toFixed(1) : value);
    return shape;
  };
  const bottom = document.querySelector("nav").offsetTop;
  svg.setAttribute("viewBox", `0 0 ${innerWidth} ${bottom}`);
  const first = "main > :not(section, nav)";
  for (const element of document.querySelectorAll(`body, ${first}, ${first} *`)) {
    const style = getComputedStyle(element), {x, y, width, height} = element.getBoundingClientRect();
    const edge = side => parseFloat(style[`border${side}Width`]) > 0, stroke = style.borderTopColor;
    if (style.backgroundColor != "rgba(0, 0, 0, 0)")
      add("rect", {x, y, width, height, rx: parseFloat(style.borderRadius), fill: style.backgroundColor,
                   stroke: edge("Left") ? stroke : "none"});
    else if (edge("Top")) add("line", {x1: x, x2: x + width, y1: y, y2: y, stroke});
    for (const node of [...element.childNodes].filter(node => node.nodeType == Node.TEXT_NODE)) {
      const lines = new Map(), range = new Range();
      for (const word of node.data.matchAll(/\\S+/g)) {
        range.setStart(node, word.index);
        range.setEnd(node, word.index + word[0].length);
        const box = range.getBoundingClientRect();
        lines.set(box.y, [...(lines.get(box.y) ?? []), {box, text: word[0]}]);
      }
      for (const words of lines.values()) {
        const first = words[0].box, fill = style.color, textLength = words.at(-1).box.right - first.x;
        add("text", {x: first.x, y: first.y + 0.8 * first.height, textLength,
                     lengthAdjust: "spacingAndGlyphs", fill, "font-family": style.fontFamily,
                     "font-size": style.fontSize, "font-weight": style.fontWeight})
          .textContent = words.map(word => word.text).join(" ");
      }
    }
  }
  return new XMLSerializer().serializeToString(svg).replaceAll("><", ">\\n<") + "\\n";
}"""

if __name__ == "__main__":
    run, out = sys.argv[1:]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1100, "height": 800})
        page.goto(agent.write_report(run).absolute().as_uri())
        Path(out).write_text(page.evaluate(TRACE), "utf-8")
