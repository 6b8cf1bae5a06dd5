"use strict";
// Searches and pages the packed rows. Text only ever becomes a text node.
function add(parent, tag, text) {
  const element = parent.appendChild(document.createElement(tag));
  if (text) element.textContent = text;
  return element;
}

function draw(table, [title, subtitle, cells, notes], bars) {
  const body = add(table, "tbody"), line = add(body, "tr"), head = add(line, "th", title);
  const headings = table.tHead.querySelectorAll("th");
  head.scope = "row";
  add(head, "small", subtitle);
  cells.forEach(([text, detail, mark], at) => {
    const cell = add(line, "td"), figure = add(cell, "b", text);
    const numbers = `${text} ${detail}`.match(/\d+(\.\d+)?/g) || [];
    cell.dataset.label = headings[at].textContent.replaceAll("/", "/\u200b");
    if (text === "no estimate") figure.className = "none";
    if (mark) add(figure, "sup", mark);
    add(cell, "small", detail);
    if (bars && text.includes("%") && numbers.length >= 3) {
      add(cell, "i").style.cssText = `--at:${numbers[0]}%;--from:${numbers[1]}%;--to:${numbers[2]}%`;
    }
  });
  if (notes.length) {
    const below = add(body, "tr"), cell = add(below, "td"), list = add(cell, "ol");
    below.className = "notes";
    cell.colSpan = cells.length + 1;
    notes.forEach((note) => add(list, "li", note));
  }
}

const fold = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

async function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

document.querySelectorAll(".listing script").forEach(async (packed) => {
  const listing = packed.parentElement, find = (selector) => listing.querySelector(selector);
  const [table, search, more, status] = ["table", "input", "button", "[role=status]"].map(find);
  const rows = await unpack(packed.textContent), page = Number(listing.dataset.page);
  const titles = rows.map((row) => fold(row[0])), texts = rows.map((row) => fold(`${row[0]} ${row[1]}`));
  let found = rows;

  function show(count) {
    found.slice(table.tBodies.length, count).forEach((row) => draw(table, row, "bars" in listing.dataset));
    const shown = table.tBodies.length, total = found.length.toLocaleString("en");
    const noun = listing.dataset.noun + (found.length === 1 ? "" : "s");
    status.textContent = shown ? `Showing ${shown.toLocaleString("en")} of ${total} ${noun}.` : "Nothing matches.";
    more.hidden = shown === found.length;
  }

  search.addEventListener("input", () => {
    const query = fold(search.value).trim(), words = query.split(/[\s,]+/);
    const matches = rows.map((_, at) => at).filter((at) => words.every((word) => texts[at].includes(word)));
    // "Ward 1" must not be buried under "Ward 10" to "Ward 1999".
    const rank = (at) => (titles[at] === query ? 0 : titles[at].includes(query) ? 1 : 2);
    found = matches.sort((a, b) => rank(a) - rank(b)).map((at) => rows[at]);
    Array.from(table.tBodies).forEach((body) => body.remove());
    show(page);
  });
  more.addEventListener("click", () => show(2 * table.tBodies.length));
  search.hidden = more.hidden = false;
});
