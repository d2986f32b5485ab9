// The empty cells of the table show the preset that is chosen, even before it is saved.
function showPreset() {
  const preset = document.getElementById("id_preset").value;
  for (const row of document.querySelectorAll("[data-presets]")) {
    const hints = JSON.parse(row.dataset.presets)[preset];
    if (!hints) continue;
    const [action, threshold, flagFrom] = row.querySelectorAll("select, input");
    action.options[0].textContent = hints.action;
    if (!threshold) continue;
    threshold.placeholder = hints.threshold;
    flagFrom.placeholder = action.value === "allow" ? "" : hints.flag_from;
  }
}

document.addEventListener("change", showPreset);
addEventListener("pageshow", showPreset); // Going back restores the choice without an event.

// "Every model" would override a single one that is ticked beside it, so each unticks the other.
document.addEventListener("change", ({ target }) => {
  if (!target.checked || !["local_models", "foreign_models", "tools"].includes(target.name)) return;
  for (const box of document.getElementsByName(target.name)) {
    if ((box.value === "*") !== (target.value === "*")) box.checked = false;
  }
});
