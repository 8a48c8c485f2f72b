// The one place where a rule is applied outside Python. It follows data/covariates.py and policies/, and a test in a
// browser holds it to `predict`.
"use strict";
const stages = JSON.parse(document.getElementById("policy").textContent);
const form = document.getElementById("patient");
const fields = new Map([...form.querySelectorAll("[data-column]")].map(field => [field.dataset.column, field]));

const key = feature => JSON.stringify([feature.column, feature.kind, feature.level]);
const dot = (weights, values) => weights.reduce((sum, weight, index) => sum + weight * values[index], 0);
const slopeAt = (slope, x) => slope.intercept + dot(slope.coefficients, slope.features.map(index => x[index]));
const inside = (box, x) => box.every(side => (x[side.feature] > side.threshold) === side.above);
const holds = (region, x) => region.boxes.some(box => inside(box, x)) || region.slopes.some(s => slopeAt(s, x) < 0);

const OPERATIONS = {
  value: x => x,
  power: (x, constant) => x ** constant,
  log: x => (x > 0 ? Math.log(x) : NaN),
  above: (x, constant) => Number(x > constant),
  excess: (x, constant) => Math.max(x - constant, 0),
};

// Each gives the values of a basis' functions. `read` gives a feature's value.
const BASES = {
  atoms(basis, read) {
    const x = basis.features.map(read);
    return [1, ...basis.slopes.map(s => Math.tanh(slopeAt(s, x))), ...basis.boxes.map(b => (inside(b, x) ? 1 : -1))];
  },
  terms(basis, read) {
    const times = (product, factor) => product * OPERATIONS[factor.operation](read(factor.feature), factor.constant);
    return [1, ...basis.terms.map(term => term.reduce(times, 1))];
  },
  tree(basis, read) {
    let node = basis.root;
    while (typeof node === "object") node = read(node.feature) > node.threshold ? node.above : node.below;
    return Array.from({ length: basis.arms - 1 }, (_, index) => (index + 1 === node ? 1 : -1));
  },
};

// Put one input's features into the history, and say how its value stands to those studied.
function encode(input, history) {
  const field = fields.get(input.column), text = input.kind === "text";
  const blank = field.value === "" || (input.kind === "number" && input.missing.map(Number).includes(+field.value));
  const entered = blank ? NaN : Number(field.value); // for text, the level's place in `levels`
  const value = blank ? input.fill : Math.min(Math.max(entered, input.low), input.high);
  for (const feature of input.features) {
    const level = input.levels[entered] === feature.level;
    history.set(key(feature), Number(feature.kind === "blank" ? blank : text ? level : value));
  }
  if (field.validity.badInput) return "outside";
  if (blank) return input.features.some(feature => feature.kind === "blank") ? "blank" : "needed";
  if (text ? entered < 0 : entered !== value) return "outside";
  return entered < field.dataset.low || entered > field.dataset.high ? "rare" : "usual";
}

// The advice at one decision: its state, the arm if there is one, and the inputs by how they stand.
function decide(stage, box, history, before) {
  const inputs = { needed: [], outside: [], blank: [], rare: [], usual: [] };
  for (const input of stage.encoding.inputs) inputs[encode(input, history)].push(input.column);
  const read = feature => history.get(key(feature)), x = stage.support.features.map(read);
  const mark = box.querySelector("[data-due]"), first = stage === stages[0];
  const awaited = first ? stage.encoding.inputs.map(input => input.column) : stage.interim;
  const unmeasured = awaited.length > 0 && awaited.every(name => [...inputs.blank, ...inputs.needed].includes(name));

  if (!before.settled) return { state: "waiting" };
  if (mark && !mark.checked) return { state: "not-due" };
  if (unmeasured && !(stage.randomised && inputs.needed.length === 0)) return { state: "empty" };
  if (inputs.needed.length) return { state: "incomplete", due: true, inputs };
  if (holds(stage.support.never_due, x)) return { state: "not-due" };

  const rule = (!before.onPath && stage.off_path) || stage.rule;
  const values = BASES[rule.basis.type](rule.basis, read);
  const scores = [rule.threshold, ...rule.weights.map(weights => dot(weights, values))];
  const tried = [...scores.keys()].filter(arm => !holds(stage.support.untried[arm], x));
  const hasChoice = tried.length >= 2 && (tried[0] === 0 || !first);
  if (!before.supported || inputs.outside.length || !hasChoice || scores.some(Number.isNaN)) {
    return { state: "unsupported", due: true, inputs };
  }
  const arm = tried.reduce((best, other) => (scores[other] > scores[best] ? other : best));
  return { state: "give", due: true, arm, inputs, offPath: !before.onPath };
}

function show(box, { state, arm, inputs = {}, offPath }) {
  const output = box.querySelector("output");
  Object.assign(output.dataset, { state, arm: arm ?? "" });
  for (const line of output.children) {
    const when = line.dataset.when, names = (inputs[when] ?? []).map(name => fields.get(name).dataset.name);
    line.hidden = !([state, `arm-${arm}`, offPath && "off-path"].includes(when) || names.length);
    line.querySelector("i")?.replaceChildren(names.join(", "));
  }
}

function update() {
  const history = new Map(), before = { settled: true, supported: true, onPath: true };
  form.querySelectorAll("fieldset").forEach((box, index) => {
    const stage = stages[index], advice = decide(stage, box, history, before);
    show(box, advice);
    const given = box.querySelector("[data-given]")?.value ?? "", had = Number(given);
    stage.treatment.arms.forEach(({ name }, arm) => {
      history.set(key({ column: stage.treatment.column, kind: "level", level: name }), Number(arm === had));
    });
    // A later decision waits until what was given at this one is entered.
    before.settled &&= index === 0 || advice.due ? given !== "" : true;
    before.supported &&= !advice.due || advice.state === "give";
    before.onPath &&= had === (advice.arm ?? 0);
  });
}

form.addEventListener("input", update);
form.addEventListener("reset", () => setTimeout(update));
form.addEventListener("submit", event => event.preventDefault());
update();
form.hidden = false;
