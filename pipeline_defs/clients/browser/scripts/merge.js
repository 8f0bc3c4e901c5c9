// Joins snapshots of a page's states into one document: the page as it opens, and after each
// region that a switch or a tab changes, a copy of that region in its other states.

// A part with fewer texts is a piece of a plan's card, and means little without the rest.
const MIN_TEXTS_IN_A_CARD = 8;

/** The parts of `snapshot` whose prices `other` lacks. Each is whole, and leaves out `control`. */
function changedRegions(snapshot, other, control) {
  const hasChanged = (copy) =>
    snapshot.pricesIn.has(copy) &&
    snapshot.pricesIn.get(copy) !==
      other.pricesIn.get(other.copies.get(snapshot.originals.get(copy)));
  const holdsControl = (copy) => copy.contains(snapshot.copies.get(control) ?? null);
  const standsAlone = (copy) => {
    const texts = shownTexts(copy);
    const opensWithAName = !hasNumber(texts[0].data) && !SIGN.test(texts[0].data);
    return texts.length >= MIN_TEXTS_IN_A_CARD && opensWithAName;
  };
  const within = (copy) => {
    const parts = [...copy.children].filter(hasChanged);
    if (copy.localName === "table") return [copy];
    if (copy.matches("html, body") || holdsControl(copy)) return parts.flatMap(within);
    return parts.length === 1 && standsAlone(parts[0]) ? within(parts[0]) : [copy];
  };
  return within(snapshot.root);
}

class Merge {
  constructor(opening) {
    this.opening = opening;
    this.kept = [{ snapshot: opening, region: opening.root }];
  }

  /** Keeps what `snapshot` shows and `other` does not, under a billing term or a tab's label. */
  add(snapshot, other, control, term, tab) {
    for (const region of changedRegions(snapshot, other, control)) {
      let kept = this.findKept(snapshot, region);
      if (!kept) {
        this.kept.push({ snapshot, region, tab, place: this.placeFor(snapshot, region, control) });
        kept = region;
      }
      if (term && !kept.hasAttribute(settings.billingAttribute)) {
        kept.setAttribute(settings.billingAttribute, term);
      }
    }
  }

  /** Found by what it shows, since a framework may build the same region anew. */
  findKept(snapshot, region) {
    const start = (copy) => `${copy.localName} ${shownTexts(copy)[0].data}`;
    for (const kept of this.kept) {
      const same = kept.snapshot.copies.get(snapshot.originals.get(region));
      const found = [same, ...kept.snapshot.pricesIn.keys()].find(
        (copy) =>
          kept.snapshot.pricesIn.get(copy) === snapshot.pricesIn.get(region) &&
          kept.region.contains(copy) &&
          start(copy) === start(region),
      );
      if (found) return found;
    }
    return null;
  }

  /** The element of the opening page that a region takes the place of. */
  placeFor(snapshot, region, control) {
    const elements = [...lineage(region)].map((copy) => snapshot.originals.get(copy));
    if (this.opening.isShown(elements[0])) return this.opening.copies.get(elements[0]);
    const replaced = changedRegions(this.opening, snapshot, control);
    const around = elements
      .filter((it) => this.opening.isShown(it))
      .map((it) => this.opening.copies.get(it));
    const near = around.map((outer) => replaced.findLast((it) => outer.contains(it))).find(Boolean);
    return near ?? around[0].lastElementChild ?? around[0];
  }

  html() {
    const side = `[${settings.billingAttribute}]`;
    const added = this.kept.slice(1).reverse();
    for (const { region, tab, place } of added) {
      // Within a side of a switch, the copy would be taken for part of that side.
      const outermost = [...lineage(place)].findLast((it) => it.matches(side)) ?? place;
      const copy = region.cloneNode(true);
      dropHiddenNumbers(copy);
      outermost.after(tab ? underHeading(tab, copy) : copy);
    }
    for (const { snapshot, region } of added) {
      const twin = this.opening.copies.get(snapshot.originals.get(region));
      if (twin?.closest("[hidden]")) twin.remove();
    }
    this.opening.root.querySelectorAll(side).forEach(dropHiddenNumbers);
    return `<!doctype html>${this.opening.root.outerHTML}`;
  }
}

/** What one side of a switch hides is the other side's, and would be read under the wrong term. */
function dropHiddenNumbers(region) {
  for (const hidden of region.querySelectorAll("[hidden]")) {
    if (/\d/.test(hidden.textContent)) hidden.remove();
  }
  for (const element of [region, ...region.querySelectorAll("*")]) {
    for (const { name, value } of [...element.attributes]) {
      if (name.startsWith("data-") && /\d/.test(value)) element.removeAttribute(name);
    }
  }
}

function underHeading(text, copy) {
  const [section, heading] = ["section", "h2"].map((tag) => inert.createElement(tag));
  heading.append(text);
  section.append(heading, copy);
  return section;
}
