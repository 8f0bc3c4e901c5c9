// Copies the page as it now looks. The readers know no style sheets, so what those hide, strike
// or draw is written into the copy.

const escaped = (text) => text.replace(/[.$*+?()[\]{}|^\\/]/g, "\\$&");
const LETTER = "[\\p{Script=Latin}\\p{Script=Cyrillic}]";
const SIGN = new RegExp(
  `\\p{Sc}|(?<!${LETTER})(?:${settings.signs.map(escaped).join("|")})(?!${LETTER})`,
  "u",
);
const NOT_MONEY = /[\d.,]+\s?%|\d+(?::\d\d)+/g;
const PRICE_MARK = /pric|prei[sx]|prix|amount|cost/i;
const FOLD_MARK = /accordion|collaps|faq/i;
const ENTRANCE_MARK = /aos|wow|reveal|animat|scroll|data-w-id|data-sal|translate/i;
const SHOWN_WHEN_WIDE = new RegExp(settings.shownWhenWide);
const NOT_TEXT = new Set(["head", "script", "style", "noscript", "template", "svg", "textarea"]);
const MAX_PRICE_LENGTH = 60;
const MIN_BLOCK_PIXELS = 100;

// It loads nothing and runs nothing, whatever is copied into it.
const inert = document.implementation.createHTMLDocument();
const tidy = (text) => text.replace(/\s+/g, " ").trim();
const marksOf = (element) => `${element.getAttribute("class")} ${element.getAttribute("id")}`;
const hasNumber = (text) => /\d/.test(text.replace(NOT_MONEY, ""));

function* lineage(element) {
  for (; element; element = element.parentElement) yield element;
}

/** The text nodes in a copy that a visitor can read. */
function shownTexts(copy) {
  const walker = inert.createTreeWalker(copy, NodeFilter.SHOW_ALL, (node) => {
    if (node.nodeType === Node.TEXT_NODE) return NodeFilter.FILTER_ACCEPT;
    const isShown = !node.hasAttribute?.("hidden") && !NOT_TEXT.has(node.localName);
    return isShown ? NodeFilter.FILTER_SKIP : NodeFilter.FILTER_REJECT;
  });
  const texts = [];
  while (walker.nextNode()) if (walker.currentNode.data.trim()) texts.push(walker.currentNode);
  return texts;
}

const shownText = (copy) => tidy(shownTexts(copy).map((text) => text.data).join(""));

class Snapshot {
  copies = new Map();
  originals = new Map();
  prices = [];
  // For each copied element that shows prices, those prices as one text.
  pricesIn = new Map();

  /** `lacksStyles` says that a style sheet, or a script that may write one, failed to load. */
  constructor(lacksStyles) {
    this.lacksStyles = lacksStyles;
    for (const animation of document.getAnimations()) {
      const ends = animation.effect?.getComputedTiming().endTime < Infinity;
      // With no GPU, painting an endless one can take all of a core.
      if (ends && animation.playbackRate) animation.finish();
      else animation.pause();
    }
    this.root = this.copy(document.documentElement, true);
    this.findPrices();
  }

  copy(node, isShown) {
    const copy = inert.importNode(node, false);
    if (node.nodeType !== Node.ELEMENT_NODE) return copy;
    this.copies.set(node, copy);
    this.originals.set(copy, node);
    isShown &&= !NOT_TEXT.has(node.localName);
    if (isShown) isShown = this.writeStyle(node, copy);
    for (const child of drawnChildren(node)) copy.append(this.copy(child, isShown));
    if (isShown) writeDrawnSigns(node, copy);
    return copy;
  }

  /** Returns whether the element is shown. */
  writeStyle(element, copy) {
    const style = getComputedStyle(element);
    const classes = settings.hidingClasses.filter((name) => element.classList.contains(name));
    const isMeantHidden =
      this.lacksStyles && classes.some(isUndefinedClass) && !SHOWN_WHEN_WIDE.test(marksOf(element));
    const isHidden = isMeantHidden || isStyledAway(element, style);
    if (isHidden && !isFoldedPrice(element) && !element.contains(document.body)) {
      copy.setAttribute("hidden", "");
      return false;
    }
    copy.removeAttribute("hidden");
    if (classes.length) copy.classList.remove(...classes);
    if (copy.hasAttribute("style")) {
      for (const name of ["display", "visibility"]) copy.style?.removeProperty(name);
    }
    if (style.textDecorationLine.includes("line-through")) {
      copy.style?.setProperty("text-decoration", "line-through");
    }
    if (element.localName === "input") copy.toggleAttribute("checked", element.checked);
    return true;
  }

  findPrices() {
    const found = new Set();
    for (const text of shownTexts(this.root)) {
      const isStruck = text.parentElement.closest('del, s, [style*="line-through"]');
      const holder = hasNumber(text.data) && !isStruck && priceAround(text);
      if (!holder || found.has(holder)) continue;
      found.add(holder);
      const price = shownText(holder);
      this.prices.push(price);
      for (const around of lineage(holder)) {
        this.pricesIn.set(around, `${this.pricesIn.get(around) ?? ""}${price}\n`);
      }
    }
  }

  isShown(element) {
    return this.copies.has(element) && !this.copies.get(element).closest("[hidden]");
  }
}

/** Web components draw their shadow tree in place of their children. */
function drawnChildren(element) {
  const assigned = element.localName === "slot" ? element.assignedNodes() : [];
  return assigned.length ? assigned : (element.shadowRoot ?? element).childNodes;
}

/** The smallest element around a number that marks it as money. */
function priceAround(text) {
  if (SIGN.test(text.data)) return text.parentElement;
  let marked = null;
  for (const around of lineage(text.parentElement)) {
    if (around.textContent.length > 20 * MAX_PRICE_LENGTH) break;
    const shown = shownText(around);
    if (shown.length > MAX_PRICE_LENGTH) break;
    if (SIGN.test(shown)) return around;
    if (PRICE_MARK.test(marksOf(around))) marked ??= around;
  }
  return marked;
}

function isStyledAway(element, style) {
  if (style.display === "none") return true;
  const isInvisible =
    style.visibility !== "visible" &&
    getComputedStyle(element.parentElement ?? element).visibility === "visible";
  if (style.opacity === "0" || isInvisible) return !awaitsEntrance(element, style);
  if (style.overflow === "visible" && style.transform === "none") return false;
  const [box] = element.getClientRects();
  const isClipped = style.overflow !== "visible" || element.offsetHeight > 0;
  return Boolean(box) && isClipped && (box.width === 0 || box.height === 0);
}

/** Whether it is transparent only until it is scrolled to. No page leaves a large hole for good. */
function awaitsEntrance(element, style) {
  if (["absolute", "fixed"].includes(style.position)) return false;
  const box = element.getBoundingClientRect();
  const [x, y] = [box.left + box.width / 2, box.top + box.height / 2];
  const isCovered = [element.previousElementSibling, element.nextElementSibling].some((other) => {
    if (!other?.checkVisibility({ opacityProperty: true, visibilityProperty: true })) return false;
    const { left, right, top, bottom } = other.getBoundingClientRect();
    return left < x && x < right && top < y && y < bottom && other.textContent.trim();
  });
  const marks = `${element.getAttributeNames()} ${marksOf(element)} ${element.style?.transform}`;
  const isInView = box.bottom > 0 && box.top < innerHeight;
  return !isCovered && (box.height >= MIN_BLOCK_PIXELS || (!isInView && ENTRANCE_MARK.test(marks)));
}

/** Whether it is an accordion's panel with an amount in it, which is one click from being read. */
function isFoldedPrice(element) {
  const heading = element.previousElementSibling;
  if (!heading || element.closest("nav, header, [role=listbox], [role=menu], [role=dialog]")) {
    return false;
  }
  const opener = '[aria-expanded="false"]:not([aria-haspopup])';
  const isFolded =
    heading.matches(`${opener}, :has(> ${opener})`) ||
    (FOLD_MARK.test(`${marksOf(element)} ${marksOf(element.parentElement)}`) &&
      heading.checkVisibility() &&
      !SIGN.test(heading.textContent));
  return isFolded && SIGN.test(element.textContent) && hasNumber(element.textContent);
}

const undefinedClasses = new Map();

/** Whether no style sheet that did load gives a class such as "hidden" its meaning. */
function isUndefinedClass(name) {
  const key = `${name} ${document.styleSheets.length}`;
  if (!undefinedClasses.has(key)) {
    const probe = document.documentElement.appendChild(document.createElement("div"));
    probe.className = name;
    undefinedClasses.set(key, probe.checkVisibility({ visibilityProperty: true }));
    probe.remove();
  }
  return undefinedClasses.get(key);
}

/** Writes in a "$" or a "/month" that ::before or ::after draws. */
function writeDrawnSigns(element, copy) {
  if (copy.childElementCount > 3 || !/^\s*(?:\d[\d\s.,'-]{0,15}\s*)?$/.test(copy.textContent)) {
    return;
  }
  for (const [part, add] of [["::before", "prepend"], ["::after", "append"]]) {
    const style = getComputedStyle(element, part);
    const drawn = /^"([^"]{1,30})"$/.exec(style.content)?.[1] ?? "";
    if (style.display !== "none" && (SIGN.test(drawn) || /^\s?\/\s?\p{L}/u.test(drawn))) {
      copy[add](drawn);
    }
  }
}

let scrolledHeight = 0;

/** Passes over the whole page, for what is drawn only once it is scrolled to. */
async function scrollThrough() {
  const height = document.documentElement.scrollHeight;
  if (height === scrolledHeight || height <= innerHeight) return;
  scrolledHeight = height;
  const step = Math.max(innerHeight, height / 12);
  for (let top = step; top < height; top += step) {
    scrollTo({ top, behavior: "instant" });
    await new Promise((resume) => requestAnimationFrame(() => setTimeout(resume, 20)));
  }
  scrollTo({ top: 0, behavior: "instant" });
}
