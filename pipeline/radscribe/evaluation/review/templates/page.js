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

// The counts at every stop of the slider come from SQL, so the page only looks them up.
function setUpTau(round) {
  const stops = JSON.parse(round.dataset.stops);
  const slider = round.querySelector("input");
  function show() {
    const place = slider.valueAsNumber;
    const share = (stops[place] - stops[0]) / (stops.at(-1) - stops[0]);
    const x = share * round.querySelector(".tau-position").dataset.width;
    for (const part of all(".tau-position", round)) part.setAttribute("transform", `translate(${x})`);
    for (const label of all(".tau-value", round)) label.textContent = stops[place];
    slider.setAttribute("aria-valuetext", stops[place]);
    for (const row of all("[data-kept]", round)) {
      const kept = JSON.parse(row.dataset.kept)[place], pairs = Number(row.dataset.pairs);
      row.querySelector(".count").textContent = outOf(kept, pairs);
      row.querySelector(".fill").style.width = `${100 * kept / pairs}%`;
    }
  }
  slider.addEventListener("input", show);
  round.querySelector("button").addEventListener("click", () => {
    slider.value = slider.defaultValue;
    show();
  });
}

// The address holds the chosen group of cases, so links and the Back button work.
function setUpCases() {
  const menu = document.querySelector("#case-group");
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
      const text = [...button.parentElement.children].filter((node) => node !== button);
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
