"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];

// These two write figures as formats.py does.
const oneDecimal = new Intl.NumberFormat("en", {
  style: "percent", minimumFractionDigits: 1, roundingMode: "halfEven",
});
function percent(share) {
  if (share > 0 && share < 0.0005) return "<0.1%";
  return share >= 0.9995 && share < 1 ? ">99.9%" : oneDecimal.format(share);
}
const outOf = (count, total) =>
  `${count.toLocaleString("en")} of ${total.toLocaleString("en")} (${percent(count / total)})`;

// SQL counted each row's pairs at every level of the score, so the page only adds them up.
function setUpTau(round) {
  const [typed, slider] = all("input", round);
  const perUnit = Number(round.dataset.levelsPerUnit);
  const rows = all("[data-levels]", round).map(
    (row) => [row, Object.entries(JSON.parse(row.dataset.levels))]);
  function show(wanted) {
    if (Number.isNaN(wanted)) return;
    const lowest = Math.round(wanted * perUnit), tau = lowest / perUnit;
    const share = Math.min(1, Math.max(0, (tau - slider.min) / (slider.max - slider.min)));
    const x = share * round.querySelector(".tau-position").dataset.width;
    for (const part of all(".tau-position", round)) part.setAttribute("transform", `translate(${x})`);
    for (const label of all(".tau-value", round)) label.textContent = tau;
    for (const cell of all(".drawn", round)) cell.hidden = wanted !== Number(typed.defaultValue);
    for (const [row, levels] of rows) {
      const kept = levels.reduce((sum, [level, count]) => sum + (level >= lowest ? count : 0), 0);
      const pairs = Number(row.dataset.pairs);
      row.querySelector(".count").textContent = outOf(kept, pairs);
      row.querySelector(".fill").style.width = `${100 * kept / pairs}%`;
    }
  }
  for (const [moved, other] of [[typed, slider], [slider, typed]]) {
    moved.addEventListener("input", () => {
      other.value = moved.value;
      show(moved.valueAsNumber);
    });
  }
  round.querySelector("button").addEventListener("click", () => {
    typed.value = slider.value = typed.defaultValue;
    show(typed.valueAsNumber);
  });
}

// The address holds the chosen group of cases, so links and the Back button work.
function setUpCases() {
  const menu = document.querySelector("#case-group");
  if (!menu) return;
  function show(key) {
    menu.value = key;
    for (const group of all(".case-group")) group.hidden = group.id !== key;
    for (const one of all("#cases .case")) one.hidden = !one.dataset.groups.split(" ").includes(key);
  }
  function follow() {
    const group = document.getElementById(location.hash.slice(1));
    if (!group?.matches(".case-group")) return;
    show(group.id);
    group.scrollIntoView();
  }
  menu.addEventListener("change", () => {
    history.replaceState(null, "", `#${menu.value}`);
    show(menu.value);
  });
  addEventListener("hashchange", follow);
  follow();
}

function setUpViewer() {
  const viewer = document.querySelector("#viewer");
  for (const button of all("button.enlarge")) {
    button.addEventListener("click", () => {
      const copies = (nodes) => [...nodes].map((node) => node.cloneNode(true));
      viewer.querySelector("figure").replaceChildren(...copies(button.children));
      const text = button.closest("article").querySelectorAll(":scope > :not(.films)");
      viewer.querySelector(".viewer-text").replaceChildren(...copies(text));
      viewer.querySelector("label").hidden = !button.querySelector(".overlay");
      viewer.showModal();
    });
  }
  viewer.addEventListener("click", (event) => event.target === viewer && viewer.close());
}

// Paper cannot unfold a section, so all are open while the page prints.
function setUpPrinting() {
  let folded = [];
  addEventListener("beforeprint", () => {
    folded = all("details:not([open])");
    for (const section of folded) section.open = true;
  });
  addEventListener("afterprint", () => {
    for (const section of folded) section.open = false;
  });
}

all(".round").forEach(setUpTau);
setUpCases();
setUpViewer();
setUpPrinting();
