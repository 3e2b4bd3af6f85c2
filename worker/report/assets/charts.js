"use strict";

const number = (value) => value.toLocaleString("en-US");

function duration(ms) {
  const units = [[86400000, "d"], [3600000, "h"], [60000, "min"], [1000, "s"]];
  const [size, name] = units.find(([size]) => ms >= size) ?? [1, "ms"];
  return `${Number((ms / size).toFixed(ms < 100 * size ? 1 : 0))} ${name}`;
}

function linearScale(highest) {
  const rough = Math.max(highest / 3, 1);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((n) => n * power).find((n) => n >= rough);
  const count = Math.max(Math.ceil(highest / step), 1);
  const ticks = Array.from({ length: count + 1 }, (_, index) => index * step);
  const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumFractionDigits: 1 });
  return { ticks, share: (value) => value / (count * step), name: compact.format };
}

// Logarithmic, because an incident is a million times later than a good day.
function durationScale(highest) {
  const marks = [1, 10, 100, 1000, 10000, 60000, 600000, 3600000, 86400000];
  const top = Math.max(2 * highest, 1000);
  const ticks = marks.filter((mark) => mark <= top);
  return { ticks, share: (value) => Math.log(Math.max(value, 1)) / Math.log(top), name: duration };
}

// One column for each item, under a scale. Everything is drawn at the element's real size.
class Chart {
  constructor(svg, items, scale, labels) {
    const { width, height } = svg.getBoundingClientRect();
    Object.assign(this, { svg, items, scale, left: 48, right: width - 4, top: 10 });
    this.bottom = height - (labels ? 22 : 8);
    this.column = Math.max(this.right - this.left, 1) / items.length;
    svg.replaceChildren();
    items.forEach((item, index) => {
      if (item.holders_with_gaps) this.box("gap", this.x(index), this.column, this.top, this.bottom);
    });
    for (const tick of scale.ticks) {
      const y = this.y(tick);
      this.add("line", { class: "grid", x1: this.left, x2: this.right, y1: y, y2: y });
      this.add("text", { x: this.left - 6, y: y + 4, "text-anchor": "end" }, scale.name(tick));
    }
    if (labels) this.label(labels);
  }

  x(index) { return this.left + index * this.column; }

  y(value) { return this.bottom - this.scale.share(value) * (this.bottom - this.top); }

  indexAt(clientX) {
    const index = Math.floor((clientX - this.svg.getBoundingClientRect().left - this.left) / this.column);
    return Math.min(Math.max(index, 0), this.items.length - 1);
  }

  add(tag, attributes, text, parent = this.svg) {
    const shape = document.createElementNS(this.svg.namespaceURI, tag);
    for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
    if (text) shape.textContent = text;
    return parent.appendChild(shape);
  }

  box(tone, x, width, top, bottom) {
    return this.add("rect", { class: tone, x, width, y: top, height: bottom - top });
  }

  label(labels) {
    const room = labels[0].length * 7 + 36;
    const least = Math.ceil(room / this.column);
    const every = [1, 2, 3, 4, 6, 12, 24, 30, 36, 48, 60].find((n) => n >= least) ?? least;
    for (let index = 0; index < labels.length; index += every) {
      const x = this.x(index + 0.5);
      if (x + room / 3 > this.right && index) break;
      this.add("text", { x, y: this.bottom + 16, "text-anchor": "middle" }, labels[index]);
    }
  }

  bars(tones, countOf, titleOf) {
    const width = Math.min(this.column > 5 ? this.column * 0.76 : this.column, 56);
    this.items.forEach((item, index) => {
      let base = this.bottom;
      for (const tone of tones.filter((tone) => countOf(item, tone))) {
        // Never too thin to see: one failure among thousands is what the reader is looking for.
        const height = Math.max(this.bottom - this.y(countOf(item, tone)), 1.5);
        const bar = this.box(tone, this.x(index + 0.5) - width / 2, width, base - height, base);
        this.add("title", {}, `${titleOf(item)}: ${number(countOf(item, tone))} ${tone}`, bar);
        base -= height;
      }
    });
  }

  // It breaks where a value is missing, so that no data is not drawn as some.
  line(tone, valueOf, titleOf) {
    let path = "";
    let isJoined = false;
    this.items.forEach((item, index) => {
      const value = valueOf(item);
      if (value !== undefined) {
        const [cx, cy] = [this.x(index + 0.5), this.y(value)];
        path += `${isJoined ? "L" : "M"}${cx},${cy}`;
        if (titleOf) {
          const dot = this.add("circle", { class: tone, cx, cy, r: this.column > 10 ? 2.5 : 1.25 });
          this.add("title", {}, `${titleOf(item)}: ${tone} ${duration(value)}`, dot);
        }
      }
      isJoined = value !== undefined;
    });
    this.add("path", { class: `line ${tone}`, d: path });
    return path;
  }

  area(tone, valueOf) {
    const floor = `V${this.bottom}H${this.x(0.5)}Z`;
    this.add("path", { class: `area ${tone}`, d: this.line(tone, valueOf) + floor });
  }

  playhead(index) {
    this.future ??= this.box("future", 0, 0, 0, this.bottom);
    this.head ??= this.add("line", { class: "playhead", y1: this.top - 6, y2: this.bottom });
    this.future.setAttribute("x", this.x(index + 1));
    this.future.setAttribute("width", Math.max(this.right - this.x(index + 1), 0));
    for (const end of ["x1", "x2"]) this.head.setAttribute(end, this.x(index + 0.5));
  }
}
