// Shows the worklist or one sheet. The address holds the view, so Back, reloading and saved links keep it.
"use strict";

const PAGE_SIZE = 50;
const loadedSheets = new Map();
// The scripts in sheets/ call this.
window.addSheet = (id, markup) => loadedSheets.set(id, markup);
document.documentElement.classList.add("scripted");

document.addEventListener("DOMContentLoaded", () => {
  const byId = (id) => document.getElementById(id);
  const data = JSON.parse(byId("data").textContent);
  const lines = data.lines.map(([part, line]) => ({ part, ...line }));
  const tiles = [...document.querySelectorAll(".tiles button")];
  const listTitle = document.title;
  const hasOrigins = new Set(lines.map((line) => line.origin).filter(Boolean)).size > 1;
  const collator = new Intl.Collator(undefined, { numeric: true });
  const timeFormat = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
  const orders = new Map([
    ["newest", (a, b) => Date.parse(b.time) - Date.parse(a.time)],
    ["name", (a, b) => collator.compare(a.name, b.name) || collator.compare(a.visit ?? "", b.visit ?? "")],
  ]);
  // macOS stores an accented file name in another form than a keyboard types it.
  const fold = (text) => text.normalize().toLowerCase();
  const view = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  let listScroll = 0;

  function address(changes, from = view()) {
    return `#${new URLSearchParams(Object.entries({ ...from, ...changes }).filter(([, value]) => value))}`;
  }

  // The style sheet prints this at the top of every page, so that a loose page can be put back.
  function setTitle(text) {
    document.title = text;
    document.documentElement.style.setProperty("--page-title", `"${CSS.escape(text)}"`);
  }

  function changeList(changes) {
    history.replaceState(null, "", address({ page: 0, ...changes }));
    showList();
  }

  // Children that are strings become text, never markup.
  function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children.filter(Boolean));
    return made;
  }

  // A status is an outcome, or "urgent" for a referral that should not wait.
  function badge(status, isLimited) {
    const text = data.titles[status] + (isLimited ? " (limited)" : "");
    return element("span", { className: `badge ${status} ${isLimited ? "limited" : ""}` }, text);
  }

  const small = (text) => text && element("small", {}, element("bdi", {}, text));

  function eyeCell(line, index) {
    const cell = element("td", { className: "eye" });
    const [status, summary, isLimited] = line.eyes[index] ?? [];
    cell.dataset.label = index ? "Left eye" : "Right eye";
    if (status) cell.append(badge(status, isLimited), small(summary));
    else if (line.patient) cell.append(element("span", { className: "badge retake" }, "No photo"));
    return cell;
  }

  function tableRow(line, from) {
    const details = (line.details ?? []).map(([header, text]) => `${header}: ${text}`);
    const about = [...details, line.visit && `Visit: ${line.visit}`, hasOrigins && line.origin, !line.patient && "No patient"];
    const link = element("a", { href: address({ sheet: line.id }, from) }, element("bdi", {}, line.name));
    return element(
      "tr",
      { className: line.status },
      element("th", { scope: "row" }, link, ...about.map(small)),
      element("td", { className: "outcome" }, badge(line.status, line.limit), small(line.limit && `Only: ${line.limit}`)),
      ...(data.hasEyes ? [eyeCell(line, 0), eyeCell(line, 1)] : []),
      element("td", { className: "why" }, line.why),
      element("td", { className: "quiet when" }, timeFormat.format(new Date(line.time))),
    );
  }

  // A search for a patient's whole ID gives that patient alone, and not everyone whose text contains it.
  function search(text) {
    const query = fold(text.trim());
    if (!query) return lines;
    const id = query.replace(/^patient\s+/, "");
    const exact = lines.filter((line) => line.patient && [query, id].includes(fold(line.name)));
    if (exact.length) return exact;
    const terms = query.split(/\s+/);
    return lines.filter((line) => {
      const eyes = line.eyes.map((eye) => eye?.[1]);
      line.text ??= fold([line.name, line.visit, line.origin, line.words, line.why, ...eyes, data.titles[line.status]].join(" "));
      return terms.every((term) => line.text.includes(term));
    });
  }

  function showList(isWhole = false) {
    const current = view();
    const { q = "", outcome = "", sort = "" } = current;
    const matching = search(q).filter((line) => !outcome || [line.outcome, line.status].includes(outcome));
    if (orders.has(sort)) matching.sort(orders.get(sort));
    const page = Math.max(0, Math.min(Number(current.page) || 0, Math.ceil(matching.length / PAGE_SIZE) - 1));
    const first = page * PAGE_SIZE;
    const shown = isWhole ? matching : matching.slice(first, first + PAGE_SIZE);
    const body = element("tbody", {});
    shown.forEach((line) => body.append(tableRow(line, current)));
    byId("lines").tBodies[0].replaceWith(body);
    if (byId("search").value !== q) byId("search").value = q;
    byId("sort").value = sort;
    tiles.forEach((tile) => tile.setAttribute("aria-pressed", tile.dataset.outcome === outcome));
    const filters = [outcome && `Outcome: ${data.titles[outcome]}.`, q && `Search: ${q}`];
    byId("selection").textContent = [`This list has ${matching.length} of ${lines.length}.`, ...filters].join(" ");
    byId("shown").value = shown.length ? `${first + 1} to ${first + shown.length} of ${matching.length}` : "Nothing matches";
    byId("previous").disabled = page === 0;
    byId("next").disabled = first + shown.length >= matching.length;
    byId("previous").onclick = () => (changeList({ page: page - 1 }), scrollTo(0, 0));
    byId("next").onclick = () => (changeList({ page: page + 1 }), scrollTo(0, 0));
    setTitle(listTitle);
  }

  async function markupOf(line) {
    const inPage = byId(`source-${line.id}`);
    if (!inPage && !loadedSheets.has(line.id)) {
      await new Promise((done) => document.head.append(element("script", { src: data.parts[line.part], onload: done, onerror: done })));
    }
    return inPage?.textContent ?? loadedSheets.get(line.id);
  }

  async function showSheet(id) {
    const line = lines.find((each) => each.id === id);
    const others = lines.filter((each) => each !== line && each.patient && each.patient === line?.patient);
    const visitLink = (each) =>
      element("a", { href: address({ sheet: each.id }) }, `${each.visit ?? "No date"} `, badge(each.status, each.limit));
    byId("visits").replaceChildren(...(others.length ? ["Other visits: ", ...others.map(visitLink)] : []));
    byId("back").href = address({ sheet: "" });
    byId("sheet").replaceChildren();
    const markup = line && (await markupOf(line));
    if (view().sheet !== id) return;
    // This is the template's own markup, in which every name and message is already escaped.
    byId("sheet").innerHTML = markup ?? '<p class="notice">This sheet was not found. Reload the page, and keep it in its result folder.</p>';
    showLocalTimes();
    setTitle([line?.status === "urgent" && "Urgent", line?.name, line?.visit, `sheet ${id}`].filter(Boolean).join(" · "));
  }

  function showLocalTimes() {
    document.querySelectorAll("time").forEach((time) => (time.textContent = timeFormat.format(new Date(time.dateTime))));
  }

  function show() {
    const { sheet } = view();
    if (!byId("worklist").hidden) listScroll = scrollY;
    byId("worklist").hidden = Boolean(sheet);
    byId("patient").hidden = !sheet;
    if (sheet) showSheet(sheet);
    else showList();
    scrollTo(0, sheet ? 0 : listScroll);
  }

  tiles.forEach((tile) => tile.addEventListener("click", () => changeList({ outcome: tile.dataset.outcome })));
  byId("search").addEventListener("input", () => changeList({ q: byId("search").value }));
  byId("sort").addEventListener("change", () => changeList({ sort: byId("sort").value }));
  document.querySelectorAll(".print").forEach((button) => button.addEventListener("click", () => print()));
  addEventListener("beforeprint", () => view().sheet || showList(true));
  addEventListener("afterprint", () => view().sheet || showList());
  addEventListener("hashchange", show);
  showLocalTimes();
  show();
});
