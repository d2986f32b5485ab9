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
