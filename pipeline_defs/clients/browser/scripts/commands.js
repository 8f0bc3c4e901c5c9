// What `script.py` can ask of the page. Snapshots and elements stay here, and are named by number.

const states = [];
const meanings = new Map();
let latest, merge;
// The switch or the row of tabs that was pressed last.
let control;

const commands = {
  scrollThrough,

  readPrices(lacksStyles) {
    latest = new Snapshot(lacksStyles);
    return latest.prices;
  },

  /** Keeps the latest snapshot, and returns its number. The first is the page as it opens. */
  keep() {
    if (!merge) holdInPlace();
    merge ??= new Merge(latest);
    return states.push(latest) - 1;
  },

  labels: () => [...new Set(findLabels(latest).map(({ text }) => text))],

  learn(known) {
    for (const [text, meaning] of Object.entries(known)) meanings.set(text, meaning);
  },

  switches: () =>
    findSwitches(latest, meanings).map(({ monthly, knob, termWhenOn }) => ({
      has_labels: Boolean(monthly),
      has_knob: Boolean(knob),
      is_on: knob?.matches(KNOBS[0]) ? isOn(knob) : null,
      term_when_on: termWhenOn,
    })),

  tabs: () => [...new Set(findTabs(latest, meanings).map(({ text }) => text))],

  pressSwitch(number, part) {
    const found = findSwitches(latest, meanings)[number];
    if (!found?.[part]) return;
    control = found.box;
    press(found[part]);
  },

  pressTab(label) {
    const found = findTabs(latest, meanings).find(({ text }) => text === label);
    if (!found) return;
    control = found.box;
    press(found.element);
  },

  add: (state, other, term, tab) => merge.add(states[state], states[other], control, term, tab),

  html: (limit) => (merge ?? new Merge(latest)).html().slice(0, limit),
};
