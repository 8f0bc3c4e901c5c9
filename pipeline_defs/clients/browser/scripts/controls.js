// Finds and presses a page's billing switches and tabs. `labels.py` says what their words mean.

const MAX_LABEL_LENGTH = 60;
const MAX_LABELS = 60;
const MAX_SWITCH_LENGTH = 160;
const MAX_TABS_IN_A_ROW = 8;
const CLICKABLE = "a, button, label, [role=tab], [role=button], [role=radio], [onclick]";
const KNOBS = [
  "input[type=checkbox], [role=switch], [role=checkbox]",
  "button, [class*=toggle i], [class*=switch i], [id*=toggle i], [id*=switch i]",
];
const TAB = "[role=tab], [data-toggle=tab], [data-toggle=pill], [data-bs-toggle=tab], " +
  "[data-bs-toggle=pill], [data-tab], [data-w-tab], [class*=tab i]:not([class*=table i])";
const CHOSEN = "[aria-selected=true], [aria-pressed=true], [aria-checked=true], :checked, " +
  "[data-state=active], [class*=active i], [class*=selected i], [class*=current i]";

/** The short texts on show, each with the element that holds it. */
function findLabels(snapshot) {
  return shownTexts(snapshot.root)
    .map((text) => ({ text: tidy(text.data), element: snapshot.originals.get(text.parentElement) }))
    .filter(({ text }) => text.length <= MAX_LABEL_LENGTH);
}

/** Whether a click on it can neither submit a form, nor leave the page, nor buy. */
function isHarmless(element, meanings) {
  const link = element.closest("a[href]");
  const isLinkAway = link && !/^(?:#(?!!?\/)|javascript:|$)/i.test(link.getAttribute("href"));
  const button = element.closest("button, input");
  const submits = button?.form && ["submit", "image", "reset"].includes(button.type);
  const clickable = element.closest(CLICKABLE) ?? element;
  const texts = shownTexts(clickable).map((text) => tidy(text.data));
  return !isLinkAway && !submits && !texts.some((text) => meanings.get(text) === "action");
}

/** Each switch has some of: `monthly` and `annually`, its labels; and `knob`, which flips it. */
function findSwitches(snapshot, meanings) {
  // Shortest first, so that "Yearly" is preferred to a "Save with yearly billing" beside it.
  const labels = findLabels(snapshot)
    .map((label, place) => ({ ...label, place, term: meanings.get(label.text) }))
    .filter(({ term, element }) => settings.terms.includes(term) && isHarmless(element, meanings))
    .sort((one, other) => one.text.length - other.text.length);
  const switches = [];
  for (const label of labels.slice(0, MAX_LABELS)) {
    const boxes = [...lineage(label.element)].filter((box) => fitsASwitch(box, snapshot));
    const rivalIn = (box) =>
      labels.find(({ term, element }) => term !== label.term && box.contains(element));
    const box = boxes.find(rivalIn) ?? boxes.slice(0, 4).find((it) => findKnob(it, meanings));
    if (!box || switches.some((it) => it.box.contains(box) || box.contains(it.box))) continue;
    const rival = rivalIn(box);
    const sides = rival ? { [label.term]: label.element, [rival.term]: rival.element } : {};
    // A slider is off for the first label and on for the second.
    const { term: termWhenOn, place } = rival?.place > label.place ? rival : label;
    switches.push({ box, place, termWhenOn, knob: findKnob(box, meanings), ...sides });
  }
  return switches.sort((one, other) => one.place - other.place);
}

function fitsASwitch(box, snapshot) {
  const copy = snapshot.copies.get(box);
  // "Save $20" may be part of a switch. Two prices make it a card or a table.
  const prices = (snapshot.pricesIn.get(copy) ?? "").split("\n").length - 1;
  if (!copy || prices > 1 || box.matches("tr, body, html")) return false;
  return shownText(copy).length <= MAX_SWITCH_LENGTH;
}

function findKnob(box, meanings) {
  const isKnob = (it) =>
    isHarmless(it, meanings) && (it.matches(KNOBS[0]) || it.textContent.trim().length < 4);
  // The innermost of nested parts, since a click on it reaches them all.
  const found = KNOBS.map((kind) => [...box.querySelectorAll(kind)].filter(isKnob));
  const outer = box.matches(KNOBS[0]) && isKnob(box) ? box : undefined;
  return found[0][0] ?? outer ?? found[1].find((it, n, all) => !it.contains(all[n + 1] ?? null));
}

/** The tabs above prices, in rows of siblings. Menus and billing switches are no tabs. */
function findTabs(snapshot, meanings) {
  const [labels, rows] = [findLabels(snapshot), new Map()];
  for (const { text, element } of labels) {
    const tab = element.closest(CLICKABLE) ?? element.closest(`li, ${TAB}`);
    if (!tab || tab.textContent.trim().length > MAX_LABEL_LENGTH) continue;
    const item = [...lineage(tab)].find((it) => it.parentElement?.childElementCount !== 1);
    const row = item.parentElement;
    if (!rows.has(row)) rows.set(row, new Map());
    if (!rows.get(row).has(item)) rows.get(row).set(item, { text, element, tab, item });
  }
  return [...rows]
    .map(([row, tabs]) => [row, [...tabs.values()]])
    .filter(([row, tabs]) => isTabRow(row, tabs))
    .flatMap(([row, tabs]) => tabs.map((tab) => ({ ...tab, box: row })))
    .concat(findSliders(labels, meanings))
    .filter(({ text, element }) => !meanings.has(text) && isHarmless(element, meanings))
    .filter(({ box }) => isAbovePrices(box, snapshot));
}

/** A slider between two labels, as in "Cloud / On premises", is a tab for the side that is off. */
function findSliders(labels, meanings) {
  return [...document.querySelectorAll(KNOBS[0])].slice(0, MAX_LABELS).flatMap((knob) => {
    const labelsIn = (box) => labels.filter(({ element }) => box.contains(element));
    const box = [...lineage(knob)].slice(0, 4).find((it) => labelsIn(it).length > 1);
    const sides = box ? labelsIn(box) : [];
    const isAlone = box?.querySelectorAll(KNOBS[0]).length === 1;
    if (!isAlone || sides.length !== 2 || sides.some(({ text }) => meanings.has(text))) return [];
    return [{ text: sides[isOn(knob) ? 0 : 1].text, element: knob, box }];
  });
}

const isOn = (knob) => knob.matches(":checked, [aria-checked=true]");

function isTabRow(row, tabs) {
  if (!row || tabs.length < 2 || tabs.length > MAX_TABS_IN_A_ROW) return false;
  if (row.closest("body > header, body > nav, footer, [role=dialog], table")) return false;
  const isMarked = ({ tab, item }) => tab.matches(TAB) || item.matches(TAB) || row.matches(TAB);
  const isChosen = ({ tab, item }) => [tab, item, tab.control].some((it) => it?.matches(CHOSEN));
  // Utility classes name nothing, but they still set the chosen button apart from the others.
  const looks = new Set(tabs.map(({ tab }) => tab.getAttribute("class")));
  const areButtons = tabs.every(({ tab }) => tab.localName === "button") && looks.size === 2;
  const arePressable = tabs.every(({ tab }) => tab.matches(CLICKABLE) || hasPointer(tab));
  return arePressable && (tabs.every(isMarked) || tabs.filter(isChosen).length === 1 || areButtons);
}

const hasPointer = (element) => getComputedStyle(element).cursor === "pointer";

function isAbovePrices(row, snapshot) {
  const copy = snapshot.copies.get(row);
  if (!copy || snapshot.pricesIn.has(copy)) return false;
  return [...lineage(copy)].slice(0, 5).some((around) => {
    const next = around.nextElementSibling;
    return [next, next?.nextElementSibling].some((it) => snapshot.pricesIn.has(it));
  });
}

function press(element) {
  const select = element.closest("select");
  (select ?? element).scrollIntoView({ block: "start", behavior: "instant" });
  const options = { bubbles: true, cancelable: true, composed: true };
  if (select) {
    element.selected = true;
    for (const type of ["input", "change"]) select.dispatchEvent(new Event(type, options));
    return;
  }
  // Sent to the element, since a real pointer would hit whatever banner lies over it.
  for (const type of ["pointerdown", "mousedown", "pointerup", "mouseup", "click"]) {
    element.dispatchEvent(new PointerEvent(type, { ...options, pointerType: "mouse" }));
  }
}

/** From now on, whatever a press sets off, the page submits no form and goes nowhere. */
function holdInPlace() {
  const cancel = (event) => {
    event.preventDefault();
    event.stopImmediatePropagation();
  };
  addEventListener("submit", cancel, true);
  globalThis.navigation?.addEventListener("navigate", (event) => {
    const isWithinPage = new URL(event.destination.url).pathname === location.pathname;
    if (!(isWithinPage && event.destination.sameDocument)) cancel(event);
  });
}
