// The panel takes the theme that the person chose in the chat. Unfold reads it after this.
try {
  const base = new URL("../../..", document.currentScript.src).pathname;
  const theme = localStorage.getItem(`hearth:${base}:theme`) ?? "auto";
  localStorage.setItem("adminTheme", JSON.stringify(theme));
} catch (error) {
  console.warn("The chat's theme could not be read.", error);
}

// A button with data-copy="ID" copies that element's text.
document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-copy]");
  if (!button) return;
  const source = document.getElementById(button.dataset.copy);
  getSelection().selectAllChildren(source);
  // The clipboard API is missing on plain http, which a team's own network often is.
  if (navigator.clipboard) await navigator.clipboard.writeText(source.textContent);
  else document.execCommand("copy");
  button.textContent = "Copied";
});
